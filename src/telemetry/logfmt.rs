//! Formats each log event as one line of `key=value` pairs.
//!
//! env_logger's own format is not used, because it does not escape values.

use jiff::Timestamp;
use log::{
    Record,
    kv::{self, Key, Value, VisitSource},
};

/// Heroku splits a line at 10,000 bytes. Without this limit, a user could forge a line with a long value.
const MAX_VALUE_BYTES: usize = 1500;

#[expect(clippy::disallowed_methods, reason = "a log line has the real time")]
pub(super) fn format_line(record: &Record) -> String {
    let level = record.level().as_str().to_ascii_lowercase();
    let mut line = Line(format!("time={:.3} level={level}", Timestamp::now()));
    line.push("msg", &record.args().to_string());
    // `Line::visit_pair` never fails.
    _ = record.key_values().visit(&mut line);
    line.push("target", record.target());
    line.0
}

struct Line(String);

impl Line {
    fn push(&mut self, key: &str, value: &str) {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\=".contains(&byte);
        let needs_quotes = value.is_empty() || !value.bytes().all(is_plain);
        let quote = if needs_quotes { "\"" } else { "" };
        self.0.extend([" ", key, "=", quote]);
        let limit = self.0.len() + MAX_VALUE_BYTES;
        for character in value.chars() {
            if self.0.len() >= limit {
                self.0.push_str("...");
                break;
            }
            match character {
                // `escape_debug` would escape an apostrophe, which logfmt does not need.
                '\'' => self.0.push(character),
                _ => self.0.extend(character.escape_debug()),
            }
        }
        self.0.push_str(quote);
    }
}

impl VisitSource<'_> for Line {
    fn visit_pair(&mut self, key: Key, value: Value) -> Result<(), kv::Error> {
        self.push(key.as_str(), &value.to_string());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_value(value: &str) -> String {
        let mut line = Line(String::new());
        line.push("key", value);
        line.0.replacen(" key=", "", 1)
    }

    #[test]
    fn a_value_is_quoted_and_escaped_only_if_it_needs_it() {
        for (value, expected) in [
            ("/sale", "/sale"),
            ("it's", "it's"),
            ("", r#""""#),
            ("two words", r#""two words""#),
            ("level=error", r#""level=error""#),
            ("a\"b\\c\r\n\u{1b}", r#""a\"b\\c\r\n\u{1b}""#),
        ] {
            assert_eq!(format_value(value), expected);
        }
    }

    #[test]
    fn a_long_value_is_truncated() {
        let longest = "x".repeat(MAX_VALUE_BYTES);
        assert_eq!(format_value(&longest), longest);
        assert_eq!(format_value(&format!("{longest}x")), format!("{longest}..."));
    }
}
