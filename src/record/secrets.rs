//! Keeping credentials out of reports, which people attach to tickets.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeSet, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::Secret;
use regex::Regex;

use super::{Change, Record};

pub const HIDDEN: &str = "[hidden]";
/// A shorter value is as likely to be an ordinary word.
const SHORTEST: usize = 6;
const SENSITIVE: &str = "(?:password|passwd|secret|token|(?:api|access|private|secret)[_-]?key)";

/// What shows itself to be a credential. In each, the first group stays.
static TELLTALES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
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

/// Whether a variable of this name is likely to hold a credential.
pub fn is_sensitive(name: &str) -> bool {
    Regex::new(&format!("(?i){SENSITIVE}$")).is_ok_and(|pattern| pattern.is_match(name))
}

#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<(Reverse<usize>, String)>);

impl Secrets {
    /// Line by line, because a log breaks a key up. The longest are hidden first.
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
            self.0.extend([line, json, &of_go].map(|form| (Reverse(form.len()), form.to_owned())));
        }
    }

    fn add_data_of(&mut self, secret: &Secret) {
        let data = secret.data.iter().flatten().filter(|(name, _)| *name != "username");
        data.for_each(|(_, value)| self.add(&value.0));
    }

    pub fn hide_in(&self, text: &mut String) {
        // First, or a known value such as "password" would take their tell away.
        for telltale in TELLTALES.iter() {
            if let Cow::Owned(hidden) =
                telltale.replace_all(text, format!("${{1}}{HIDDEN}${{end}}"))
            {
                *text = hidden;
            }
        }
        for (_, secret) in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, HIDDEN);
            }
        }
    }
}

impl Record {
    pub fn conceal(&self, value: &str) {
        self.0.secrets.lock().add(value.as_bytes());
    }

    pub(super) fn conceal_data_of(&self, secret: &Secret) {
        self.0.secrets.lock().add_data_of(secret);
    }

    pub fn secrets(&self) -> Secrets {
        let mut secrets = self.0.secrets.lock().clone();
        // A step that names a Secret brings in those of an existing cluster too.
        for entry in self.entries() {
            if let Change::Object { kind, update } = &entry.change
                && kind == "Secret"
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
        ["hunter2", "hunter2000", "a&b\"cd", "yes", "first line\nsecond line"]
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
