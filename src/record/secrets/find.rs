//! Finding credentials by name in a program's environment, arguments, files and manifests.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::Value;

use super::Secrets;

/// The words that make a name look secret, in a name that is written as `lower_case_words`.
const SECRET_WORDS: &str = "password|passwd|passphrase|secret|token|credential|authorization\
    |(api|access|private|license|signing|encryption)key|[a-z0-9]_key(s|_data)?($|_)\
    |(^|_)((db|pg|my|user|admin)?pass|pw|pwd|pin|pat|o?auth|creds?|bearer|jwt|cookie|dsn)[0-9]*($|_)";
/// The endings that mark a name as harmless: it describes a credential, or is the key of a label.
const HARMLESS_WORDS: &str = "_(file|path|dir|name|namespace|ref|type|mode|method|provider|enabled\
    |ttl|timeout|interval|duration|seconds|audience|endpoint)$\
    |(topology|label|taint|tag|annotation|selector)_keys?$";

/// A setting in YAML, JSON, INI, TOML, a shell script, a flag or a URL's query, up to its value.
const ASSIGNMENT: &str = r#"([A-Za-z][\w.-]*)["']?[ \t]*[:=][ \t]*"#;
/// A password that is known by its position: in a URL, in a Go database address, in a line of
/// `.pgpass`, and after a word or within a tag such as `password`.
const PLACED_PASSWORD: &str = r"(?ix)
    ://[^/\s:@]*:([^/\s]+)@
    | ^[^/\s:@]+:(\S+)@(?:tcp|unix)\(
    | ^[^\s:]+:(?:[0-9]+|\*):[^\s:]+:[^\s:]+:(\S+)$
    | (?:^|\s)(?:password|passwd|token|secret)[\ \t]+([^\s:=]\S*)\s*$
    | <[\w.-]*(?:password|token|secret|apikey)>([^<]+)</";

static PATTERNS: LazyLock<[Option<Regex>; 4]> = LazyLock::new(|| {
    [SECRET_WORDS, HARMLESS_WORDS, ASSIGNMENT, PLACED_PASSWORD]
        .map(|pattern| Regex::new(pattern).ok())
});

/// Whether a variable, flag, field or file of this name is likely to hold a credential.
pub fn is_sensitive(name: &str) -> bool {
    let (mut words, mut follows_lower_case) = (String::new(), false);
    for letter in name.chars() {
        if letter.is_uppercase() && follows_lower_case {
            words.push('_');
        }
        follows_lower_case = letter.is_lowercase();
        words.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { '_' });
    }
    let [Some(secret), Some(harmless), ..] = &*PATTERNS else { return true };
    name == "KEY" || (secret.is_match(&words) && !harmless.is_match(&words))
}

impl Secrets {
    /// Adds the value if its name looks secret, and the settings inside it whose own names do.
    pub fn add_named(&mut self, name: &str, value: &str) {
        if is_sensitive(name) {
            self.add_credential(value);
        }
        self.add_settings_in(value);
        // A value may span lines, or be escaped, in a way that only a parser understands.
        if value.contains(['\n', '{']) {
            let documents: Vec<Value> = serde_saphyr::from_multiple(value).unwrap_or_default();
            documents.iter().filter(|it| !it.is_string()).for_each(|it| self.add_document(it));
        }
    }

    /// Adds the credentials in a command line. It reads both `--token=value` and `--token value`.
    pub fn add_arguments<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        let mut flag = "";
        for word in words {
            match word.split_once('=').filter(|_| word.starts_with('-')) {
                Some((name, value)) => self.add_named(name, value),
                None => self.add_named(if word.starts_with("--") { "" } else { flag }, word),
            }
            flag = if word.starts_with('-') && !word.contains('=') { word } else { "" };
        }
    }

    /// Adds the values of a Secret, or of a patch of one, whatever their names and types.
    pub fn add_secret(&mut self, body: &Value) {
        for (field, is_encoded) in [("stringData", false), ("data", true)] {
            let entries = body[field].as_object().into_iter().flatten();
            for (name, value) in entries.filter(|(name, _)| *name != "username") {
                let text = text_of(value);
                let decoded = BASE64_STANDARD.decode(&text).ok().filter(|_| is_encoded);
                let bytes = decoded.unwrap_or(text.into_bytes());
                self.add(&bytes);
                self.add_named(name, &String::from_utf8_lossy(&bytes));
            }
        }
    }

    /// Adds what looks secret in a manifest or a configuration file.
    pub fn add_document(&mut self, document: &Value) {
        match document["kind"].as_str() {
            Some("Secret") => self.add_secret(document),
            // A schema names fields, and holds none of their values.
            Some("CustomResourceDefinition") => {}
            _ => self.add_field("", document),
        }
    }

    fn add_field(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.add_named(name, text),
            Value::Number(_) => self.add_named(name, &text_of(value)),
            Value::Array(items) => {
                self.add_arguments(items.iter().filter_map(Value::as_str));
                items.iter().for_each(|item| self.add_field(name, item));
            }
            Value::Object(fields) => {
                // Everything under a name such as `credentials` is secret, unless it only refers to
                // a Secret by name.
                let parent = Some(name).filter(|it| {
                    is_sensitive(it)
                        && !fields.contains_key("name")
                        && !fields.contains_key("secretName")
                });
                for (name, field) in fields {
                    let name = parent.map_or(name.clone(), |parent| format!("{parent}_{name}"));
                    // A container's environment is a list of `{name, value}`.
                    let variable = value["name"].as_str().filter(|_| name == "value");
                    self.add_field(variable.unwrap_or(&name), field);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Adds the credentials that lines of the text assign to secret names, or hold in known
    /// positions.
    fn add_settings_in(&mut self, text: &str) {
        let [.., Some(assignment), Some(placed)] = &*PATTERNS else { return };
        for line in text.lines() {
            for found in assignment.captures_iter(line).filter(|found| is_sensitive(&found[1])) {
                let rest = &line[found.get_match().end()..];
                match rest.chars().next().filter(|first| ['"', '\''].contains(first)) {
                    Some(quote) => self.add_credential(rest.split(quote).nth(1).unwrap_or(rest)),
                    // The value is the rest of the line in some formats, and one word in others.
                    None => {
                        self.add_credential(rest);
                        let mut words = without_scheme(rest).split([' ', ',', ';', '&', '}', '"']);
                        self.add_credential(words.next().unwrap_or_default());
                    }
                }
            }
            for found in placed.captures_iter(line) {
                found.iter().skip(1).flatten().for_each(|it| self.add_credential(it.as_str()));
            }
        }
    }

    fn add_credential(&mut self, value: &str) {
        for form in [value, without_scheme(value)] {
            self.add(form.as_bytes());
            self.add_short(form.trim());
        }
    }
}

/// A value as the API server would quote it. YAML reads `0123456` as a float, and Go prints
/// that without its `.0`.
fn text_of(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::String(text), _) => text.clone(),
        (_, Some(number)) if value.is_f64() => number.to_string(),
        _ => value.to_string(),
    }
}

/// The credential in the value of an `Authorization` header.
fn without_scheme(value: &str) -> &str {
    ["Bearer ", "Basic "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The words of the text that stay visible.
    fn visible(secrets: &Secrets, text: &str) -> String {
        let mut text = text.to_owned();
        secrets.hide_in(&mut text);
        text.replace(super::super::HIDDEN, "").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_name_looks_secret_by_any_of_its_words() {
        let secret = "VENDOR_TOKEN TOKEN_VALUE DB_PASS PGPASSWORD clientSecret VAULT_SECRET_ID \
                      --api-key APIKEY tls.key GITHUB_PAT client-key-data AZURE_CREDENTIALS KEY \
                      DBPASS MY_PASS2 MY_OAUTH";
        let plain = "TOKEN_FILE secretName --tls-private-key-file topologyKey key PATH BYPASS \
                     AUTHOR CAPI_GROUP --token-ttl KEYBOARD";
        secret.split_whitespace().for_each(|name| assert!(is_sensitive(name), "{name}"));
        plain.split_whitespace().for_each(|name| assert!(!is_sensitive(name), "{name}"));
    }

    #[test]
    fn a_file_of_any_format_gives_up_its_credentials() {
        for content in [
            "region: eu-west\napi:\n  token: s3cr3t-value # ours\n",
            "region: eu-west\ntoken: >-\n  s3cr3t-value\n",
            r#"{"region":"eu-west","clientSecret":"s3cr3t\u002dvalue"}"#,
            "[default]\nregion = eu-west\naws_secret_access_key = s3cr3t-value\n",
            "export REGION=eu-west DB_PASS='s3cr3t-value'",
            "url: https://eu-west/?token=s3cr3t-value&a=b",
            "postgres://me:s3cr3t-value@eu-west/db",
            "Authorization: Bearer s3cr3t-value",
            "region: eu-west\ncredentials:\n  github: {value: s3cr3t-value}\n",
            "machine eu-west login me password s3cr3t-value",
            "<region>eu-west</region><password>s3cr3t-value</password>",
            "eu-west:5432:db:me:s3cr3t-value",
            "me:s3cr3t-value@tcp(eu-west)/db",
        ] {
            let mut secrets = Secrets::default();
            secrets.add_named("config", content);
            assert_eq!(visible(&secrets, "eu-west s3cr3t-value"), "eu-west", "{content}");
        }
    }

    #[test]
    fn a_flags_value_may_be_the_next_argument() {
        let mut secrets = Secrets::default();
        let words = "--token=first-1 --api-key second-2 --zone third-3 --auth --fourth-4";
        secrets.add_arguments(words.split(' '));
        assert_eq!(visible(&secrets, "first-1 second-2 third-3 --fourth-4"), "third-3 --fourth-4");
    }

    #[test]
    fn manifests_hold_them_in_secrets_and_in_containers() {
        let mut secrets = Secrets::default();
        secrets.add_document(&json!({
            "kind": "Secret",
            "stringData": {"word": 73916482, "pin": 4711, "zero": 739160.0, "username": "operator"},
            "data": {"other": "c3dvcmRmaXNo"},
        }));
        secrets.add_document(&json!({"kind": "Deployment", "containers": [{
            "args": ["--token", "in-args"],
            "env": [{"name": "API_TOKEN", "value": "in-the-env"}, {"name": "A", "value": "ordinary"}],
        }]}));
        let text = "73916482 739160 4711 swordfish in-args in-the-env operator ordinary 147110";
        assert_eq!(visible(&secrets, text), "operator ordinary 147110");
    }
}
