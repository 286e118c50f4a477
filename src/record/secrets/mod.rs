//! Keeping credentials out of reports, which people attach to tickets.

mod find;

pub use self::find::is_sensitive;

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::Secret;
use regex::Regex;

use super::{Change, Record};

/// The text that replaces a credential.
pub const HIDDEN: &str = "[hidden]";
/// The shortest value that is hidden wherever it occurs. A shorter one may well be an ordinary
/// word.
const SHORTEST: usize = 6;
/// The shortest value with a secret name that is hidden, and then only as a whole word.
const SHORTEST_WORD: usize = 4;
/// The pattern of the names that introduce a credential in free text.
const SENSITIVE: &str = "(?:password|passwd|secret|token|(?:api|access|private|secret)[_-]?key)";

/// The patterns of credentials that can be recognised by their form. In each, the first capture
/// group stays visible.
static CREDENTIAL_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----".to_owned(),
        r"(Bearer |Basic )[A-Za-z0-9._~+/=-]{12,}".to_owned(),
        r#"(://)[^/\s:@"]+:[^/\s@"]+(?<end>@)"#.to_owned(),
        format!(
            r#"(?i-u)({SENSITIVE}=(?:\\?")?|password: |--[a-z-]*{SENSITIVE}(?: |", ?"))(?u)[^\s"\\&]+"#
        ),
        format!(r#"(?i-u)({SENSITIVE}": ?"|{SENSITIVE}", ?"value": ?")(?u)(?:[^"\\\n]|\\.)+"#),
    ];
    patterns.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
});

/// The values that no report may show.
#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Adds a value to hide, with its base64, JSON and URL encodings. Each line is added
    /// separately, because a log breaks a multi-line key up.
    pub fn add(&mut self, value: &[u8]) {
        let (text, encoded) = (String::from_utf8_lossy(value), BASE64_STANDARD.encode(value));
        let encoded = Some(encoded.as_str()).filter(|_| value.len() >= SHORTEST);
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        let known = lines.chain(encoded).filter(|line| line.len() >= SHORTEST);
        for line in known {
            let json = serde_json::Value::from(line).to_string();
            let json = &json[1..json.len() - 1];
            let of_go =
                json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
            let in_url: String = form_urlencoded::byte_serialize(line.as_bytes()).collect();
            self.0.extend([line, json, &of_go, &in_url].map(str::to_owned));
        }
    }

    /// Adds a short value that its name shows to be a credential, such as a PIN.
    fn add_short(&mut self, value: &str) {
        let is_switch = ["true", "false", "none", "null"].contains(&value.to_lowercase().as_str());
        if (SHORTEST_WORD..SHORTEST).contains(&value.len()) && !is_switch {
            self.0.insert(value.to_owned());
        }
    }

    fn add_data_of(&mut self, secret: &Secret) {
        let data = secret.data.iter().flatten().filter(|(name, _)| *name != "username");
        data.for_each(|(_, value)| self.add(&value.0));
    }

    /// Hides the known values, and anything that has the form of a credential.
    pub fn hide_in(&self, text: &mut String) {
        let found = CREDENTIAL_PATTERNS.iter().flat_map(|regex| regex.captures_iter(text));
        let by_form = found.filter_map(|found| {
            let end = found.name("end").map_or(found.get_match().end(), |end| end.start());
            Some(found.get(1)?.end()..end)
        });
        let places = by_form.chain(self.places_in(text)).collect();
        hide_places(text, places);
    }

    /// Hides the known values alone, for a text that a user wrote and must be able to recognise.
    pub fn hide_known_in(&self, text: &mut String) {
        let places = self.places_in(text).collect();
        hide_places(text, places);
    }

    /// The byte ranges of the known values in the text.
    fn places_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        let found = self.0.iter().flat_map(|secret| text.match_indices(secret.as_str()));
        found.map(|(start, secret)| start..start + secret.len()).filter(|place| {
            let is_in_word = text[..place.start].ends_with(char::is_alphanumeric)
                || text[place.end..].starts_with(char::is_alphanumeric);
            place.len() >= SHORTEST || !is_in_word
        })
    }
}

/// Replaces each byte range with [`HIDDEN`]. Callers find all ranges first, since hiding one value
/// could otherwise leave a part of an overlapping one visible.
fn hide_places(text: &mut String, mut places: Vec<Range<usize>>) {
    if places.is_empty() {
        return;
    }
    places.sort_by_key(|place| place.start);
    let (mut hidden, mut done) = (String::new(), 0);
    for place in places {
        if place.start >= done {
            hidden.extend([&text[done..place.start], HIDDEN]);
        }
        done = done.max(place.end);
    }
    *text = hidden + &text[done..];
}

impl Record {
    /// Marks a value as one that no report may show.
    pub fn conceal(&self, value: &str) {
        self.0.secrets.lock().add(value.as_bytes());
    }

    pub fn conceal_all(&self, secrets: Secrets) {
        self.0.secrets.lock().0.extend(secrets.0);
    }

    /// Marks the values in a Secret, or in a patch of one, for hiding. Call this before sending it,
    /// since the API server's refusal may quote it.
    pub fn conceal_in(&self, kind: &str, body: &serde_json::Value) {
        if kind == "Secret" {
            self.0.secrets.lock().add_secret(body);
        }
    }

    pub(super) fn conceal_data_of(&self, secret: &Secret) {
        self.0.secrets.lock().add_data_of(secret);
    }

    /// All the values that this scenario's reports must hide.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = self.0.secrets.lock().clone();
        // A step that names a Secret starts a watch that records an existing cluster's Secrets too.
        for entry in self.entries() {
            if let Change::Object { kind, update } = &entry.change
                && kind.kind == "Secret"
                && let Ok(data) = serde_json::from_value(update.object.data["data"].clone())
            {
                secrets.add_data_of(&Secret { data, ..Secret::default() });
            }
        }
        secrets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hidden(text: &str) -> String {
        let (mut secrets, mut text) = (Secrets::default(), text.to_owned());
        ["two words", "hunter2", "hunter2000", "a&b\"cd", "yes", "first line\nsecond line"]
            .iter()
            .for_each(|value| secrets.add(value.as_bytes()));
        secrets.hide_in(&mut text);
        text.replace(HIDDEN, "…")
    }

    #[test]
    fn a_known_value_is_hidden_plain_encoded_or_in_part() {
        assert_eq!(hidden("hunter2000 aHVudGVyMg== yes, second line"), "… … yes, …");
        assert_eq!(hidden(r#"a&b\"cd a\u0026b\"cd"#), "… …");
    }

    #[test]
    fn no_part_of_a_known_value_outlasts_the_hiding_of_another_part() {
        assert_eq!(hidden("PASSWORD=two words, ?q=two+words"), "PASSWORD=…, ?q=…");
    }

    #[test]
    fn an_unknown_one_is_hidden_by_its_form() {
        for (text, wanted) in [
            ("Authorization: Bearer abc.def-123456", "Authorization: Bearer …"),
            (
                r#"password: a SECRET_KEY=b ["--token","c"]"#,
                r#"password: … SECRET_KEY=… ["--token","…"]"#,
            ),
            ("GET https://me:pw@host/x", "GET https://…@host/x"),
            (
                "AWS_SECRET_ACCESS_KEY=abc --db-password=\"é\" x",
                "AWS_SECRET_ACCESS_KEY=… --db-password=\"…\" x",
            ),
            (r#"{"token":"a\"b","n":1}"#, r#"{"token":"…","n":1}"#),
            (r#"{"name":"API_KEY","value":"a"}"#, r#"{"name":"API_KEY","value":"…"}"#),
            ("a -----BEGIN EC PRIVATE KEY-----\nb\n-----END EC PRIVATE KEY----- c", "a … c"),
        ] {
            assert_eq!(hidden(text), wanted);
        }
    }

    #[test]
    fn talk_of_credentials_stays() {
        let text = r#"the Secret "a" lacks a password; no token: Basic checks fail at http://127.0.0.1:80/a@b"#;
        assert_eq!(hidden(text), text);
    }
}
