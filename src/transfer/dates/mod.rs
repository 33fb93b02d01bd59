//! Parses dates and times as people and spreadsheets write them.

use std::sync::LazyLock;

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Time, date},
    tz::Offset,
};
use regex::bytes::Regex;

use crate::model::to_milliseconds;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NO_TIME: &str = "is not a date or a time. Write it as YYYY-MM-DD HH:MM:SS";

/// The end of a cell: a time of day, perhaps with `am` or `pm`, an offset, and the zone's name after it.
static CLOCK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u) (?: \s at)? [\st]+ (\d\d?):(\d\d) (?: :(\d\d) (?: [.,](\d{1,9}))?)? \s* ([ap]m)? \s* (?: z|utc|gmt)?
          (?: ([+-])(\d\d?):?(\d\d)? (?: \s+ (?: [a-z]+ | \(.*\) ))?)? $",
    )
    .ok()
});
/// With no offset it is UTC.
pub(super) fn time(cell: &str) -> Result<Timestamp, String> {
    let time = match cell.parse().ok().or_else(|| counted_time(cell)) {
        Some(time) => time,
        None => spelled_time(&cell.replace(char::is_whitespace, " ").to_ascii_lowercase())?,
    };
    if time < Timestamp::UNIX_EPOCH { Err("is before 1970".to_owned()) } else { Ok(to_milliseconds(time)) }
}

/// A day's leeway is for a local time that names no offset.
pub(super) fn past_time(cell: &str, now: Timestamp) -> Result<Timestamp, String> {
    let time = time(cell)?;
    if time.duration_since(now).as_hours() < 24 { Ok(time) } else { Err("is in the future".to_owned()) }
}

/// A spreadsheet's days since 1899, or seconds or milliseconds since 1970. Their lengths tell them apart.
fn counted_time(cell: &str) -> Option<Timestamp> {
    let number: f64 = cell.replacen(',', ".", 1).parse().ok()?;
    let after =
        |start: Timestamp, seconds| start.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok();
    match cell.bytes().take_while(u8::is_ascii_digit).count() {
        5 => after(Offset::UTC.to_timestamp(date(1899, 12, 30).into()).ok()?, (number * 86_400.0).round()),
        9 | 10 => Timestamp::from_millisecond((number * 1000.0).round() as i64).ok(),
        12 | 13 => Timestamp::from_millisecond(number as i64).ok(),
        _ => None,
    }
}

fn spelled_time(text: &str) -> Result<Timestamp, String> {
    let Some(clock) = CLOCK.as_ref().and_then(|clock| clock.captures(text.as_bytes())) else {
        return Offset::UTC.to_timestamp(day(text)?.into()).map_err(|_| NO_TIME.to_owned());
    };
    let day = day(&text[..clock.get_match().start()])?;
    let part = |place| clock.get(place).map_or("", |part| &text[part.range()]);
    let number = |place| part(place).parse::<i8>().unwrap_or(0);
    let hour = match (part(5), number(1)) {
        ("am", 12) => 0,
        ("pm", hour @ 1..12) => hour + 12,
        (_, hour) => hour,
    };
    let ahead = (i32::from(number(7)) * 60 + i32::from(number(8))) * if part(6) == "-" { -60 } else { 60 };
    let nanoseconds = format!("{:0<9}", part(4)).parse().unwrap_or(0);
    Time::new(hour, number(2), number(3), nanoseconds)
        .and_then(|time| Offset::from_seconds(ahead)?.to_timestamp(day.to_datetime(time)))
        .map_err(|_| NO_TIME.to_owned())
}

fn day(text: &str) -> Result<Date, String> {
    // The parser also takes a time after the date, and drops it.
    if let (Ok(day), ..=10) = (text.parse(), text.len()) {
        return Ok(day);
    }
    let place_in =
        |names: &[&str], word: &str| names.iter().position(|name| word.len() >= 3 && name.starts_with(word));
    let mut words: Vec<_> = text.split([' ', ',', '.', '/', '-']).collect();
    words.retain(|word| !word.is_empty() && place_in(&WEEKDAYS, word).is_none());
    let month =
        words.iter().enumerate().find_map(|(place, word)| Some((place, place_in(&MONTHS, word)? as i16 + 1)));
    month.inspect(|(place, _)| _ = words.remove(*place));
    let number = |word: &&str| word.trim_end_matches(['s', 't', 'n', 'r', 'd', 'h']).parse().ok();
    let numbers: Vec<i16> = words.iter().map(number).collect::<Option<_>>().ok_or(NO_TIME)?;
    let (year, month, day) = match (month, &numbers[..]) {
        (Some((_, month)), &[year @ 100..=9999, day] | &[day, year]) => (year, month, day),
        (None, &[year @ 100..=9999, month, day]) => (year, month, day),
        (None, &[_, _, 0..100]) if text.contains('-') => {
            return Err("is ambiguous: the year could be first or last. Write it as YYYY-MM-DD".to_owned());
        }
        // No country writes the month first with dots.
        (None, &[day, month, year]) if text.contains('.') || day > 12 || day == month => (year, month, day),
        (None, &[month, day @ 13..=31, year]) => (year, month, day),
        (None, &[1..=12, 1..=12, _]) => {
            return Err(
                "is ambiguous: it could be day-first or month-first. Write it as YYYY-MM-DD".to_owned()
            );
        }
        _ => return Err(NO_TIME.to_owned()),
    };
    let small = |number: i16| i8::try_from(number).unwrap_or(0);
    let year = match year {
        0..70 => year + 2000,
        70..100 => year + 1900,
        _ => year,
    };
    Date::new(year, small(month), small(day)).map_err(|_| NO_TIME.to_owned())
}
