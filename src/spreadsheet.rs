//! Keeps a cell of a CSV file from being run as a formula.

use std::borrow::Cow;

/// Excel takes a file for UTF-8 only if it begins with this.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

fn would_run(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

pub fn defuse(text: &str) -> Cow<'_, str> {
    if would_run(text) { format!("'{text}").into() } else { text.into() }
}
