//! The subject's log lines.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::{Change, ComponentId, Record};
use crate::time::Moment;

/// Matches a klog header, such as `I0102 15:04:05.000000    1234 file.go:56] `.
static KLOG_HEADER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[IWEF][0-9]{4} [0-9:.]+ +[0-9]+ [^ \]]+\] ").ok());

#[derive(Clone, Debug)]
pub struct LogLine {
    pub component: ComponentId,
    pub text: String,
    message: Message,
}

/// Where to find the message of a log line.
#[derive(Clone, Debug)]
enum Message {
    /// The message is the line's text from this byte offset on.
    From(usize),
    /// The line is JSON, and this is its `msg` or `message` field.
    Json(Box<str>),
}

impl LogLine {
    /// Reads klog's text format and JSON; any other line is its own message.
    pub fn new(component: ComponentId, text: String) -> Self {
        let header = KLOG_HEADER.as_ref().and_then(|header| header.find(&text));
        let message = json_message(&text)
            .map_or(Message::From(header.map_or(0, |header| header.end())), Message::Json);
        Self { component, text, message }
    }

    /// The line without its time, level and source.
    pub fn message(&self) -> &str {
        match &self.message {
            Message::From(start) => &self.text[*start..],
            Message::Json(message) => message,
        }
    }

    pub fn matches(&self, pattern: &Regex) -> bool {
        pattern.is_match(self.message()) || pattern.is_match(&self.text)
    }
}

fn json_message(line: &str) -> Option<Box<str>> {
    let fields: serde_json::Value =
        serde_json::from_str(line.starts_with('{').then_some(line)?).ok()?;
    Some(fields["msg"].as_str().or(fields["message"].as_str())?.trim_end().into())
}

impl Record {
    /// The last `count` log lines whose message had not been logged before. A control loop repeats
    /// itself, so its very last lines seldom explain a failure.
    pub fn last_distinct_log_lines(&self, count: usize) -> Vec<(Moment, String)> {
        let entries = self.entries();
        let mut said = HashSet::new();
        let mut news = Vec::new();
        for entry in &entries {
            if let Change::Log(line) = &entry.change
                && said.insert(line.message())
            {
                news.push((entry.at, format!("{}: {}", line.component, line.message())));
            }
        }
        news.split_off(news.len().saturating_sub(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{Clock, Pace};

    fn line(text: &str) -> LogLine {
        LogLine::new(super::super::Role::Autoscaler.into(), text.to_owned())
    }

    #[test]
    fn only_a_klog_header_is_cut() {
        assert_eq!(line("W0102 15:04:05.000001     7 a.go:1] x] y").message(), "x] y");
        assert_eq!(line("[main] started").message(), "[main] started");
    }

    #[test]
    fn a_json_line_has_the_message_that_its_text_form_has() {
        assert_eq!(
            line(r#"{"ts":1.5,"caller":"a.go:1","msg":"plan: [{a 0-\u003e1}]\n","v":1}"#).message(),
            "plan: [{a 0->1}]"
        );
        assert_eq!(line(r#"{"level":"INFO","message":"up"}"#).message(), "up");
        assert_eq!(line(r#"{"msg": cut"#).message(), r#"{"msg": cut"#);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_message_comes_back_whole_from_either_format(
            header in r"[IWEF][0-9]{4} [0-9:]{8}\.[0-9]{6} {1,7}[0-9]{1,7} [a-z_]{1,9}\.go:[0-9]{1,4}\] ",
            message in r"[\] {I0-9]{0,4}\PC*\S",
        ) {
            let json = serde_json::json!({"v": 1, "msg": message}).to_string();
            for text in [format!("{header}{message}"), json] {
                assert_eq!(line(&text).message(), message);
            }
        }

        #[test]
        fn a_line_of_neither_format_is_its_own_message(text in r"[^IWEF{]\PC*") {
            assert_eq!(line(&text).message(), text);
        }
    }

    #[test]
    fn repeated_messages_are_not_news() {
        let record = Record::new(&Clock::new(Pace::Stepped));
        for (second, message) in ["idle", "growing", "grown", "idle", "idle"].iter().enumerate() {
            record.push(Change::Log(line(&format!("I0102 15:04:0{second}.0 1 a.go:1] {message}"))));
        }
        let news = record.last_distinct_log_lines(2);
        assert_eq!(
            news.iter().map(|(_, line)| line).collect::<Vec<_>>(),
            ["autoscaler: growing", "autoscaler: grown"]
        );
    }
}
