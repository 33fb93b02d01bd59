//! One `key=value` line for each event. env_logger's own format does not escape values.

use jiff::Timestamp;
use log::{
    Record,
    kv::{self, Key, Value, VisitSource},
};

/// Heroku splits a line at 10,000 bytes, which would let a long value begin a line of its own.
const MAX_VALUE_BYTES: usize = 1500;

pub(super) fn line(record: &Record) -> String {
    let level = record.level().as_str().to_ascii_lowercase();
    let mut line = Line(format!("time={:.3} level={level}", Timestamp::now()));
    line.push("msg", &record.args().to_string());
    // Our visitor never fails.
    _ = record.key_values().visit(&mut line);
    line.push("target", record.target());
    line.0
}

struct Line(String);

impl Line {
    fn push(&mut self, key: &str, value: &str) {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\=".contains(&byte);
        let quote = if !value.is_empty() && value.bytes().all(is_plain) { "" } else { "\"" };
        self.0.extend([" ", key, "=", quote]);
        let limit = self.0.len() + MAX_VALUE_BYTES;
        for character in value.chars() {
            if self.0.len() >= limit {
                self.0.push_str("...");
                break;
            }
            match character {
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
