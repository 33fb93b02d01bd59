//! Numbers and times as people read them. Templates pass values by reference, hence `Borrow`.

use std::borrow::Borrow;

use jiff::Timestamp;

pub(crate) fn grouped(number: impl Borrow<u64>) -> String {
    let mut digits = number.borrow().to_string();
    for end in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(end, ',');
    }
    digits
}

/// As in "1 link" and "1,200 links".
pub(crate) fn count(number: impl Borrow<u64>, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number.borrow()), if *number.borrow() == 1 { "" } else { "s" })
}

pub(crate) fn ago(time: impl Borrow<Timestamp>) -> String {
    match Timestamp::now().duration_since(*time.borrow()).as_mins().max(0).cast_unsigned() {
        0 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..1440 => format!("{} ago", count(minutes / 60, "hour")),
        minutes @ ..43_200 => format!("{} ago", count(minutes / 1440, "day")),
        _ => time.borrow().strftime("%-d %b %Y").to_string(),
    }
}

pub(crate) fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A URL without what every URL begins with.
pub(crate) fn bare(url: &str) -> &str {
    url.strip_prefix("https://").or_else(|| url.strip_prefix("http://")).unwrap_or(url)
}

/// From 0 to 100.
pub(crate) fn percent(part: u64, whole: u64) -> f64 {
    (part as f64 * 100.0 / whole.max(1) as f64).min(100.0)
}
