//! CSV files for a spreadsheet: no cell runs as a formula, and each reads back as it was.

use std::borrow::Cow;

use crate::error::Error;

/// Excel takes a file for UTF-8 only if it begins with this.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What reading trims from a cell.
pub fn is_padding(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}')
}

fn needs_mark_before(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(|first| is_padding(first) || "=+-@".contains(first))
}

fn needs_mark_after(text: &str) -> bool {
    text.trim_end_matches('\'').ends_with(is_padding)
}

/// An apostrophe makes a formula text, and shields outer white space from trimming.
fn guard(text: &str) -> Cow<'_, str> {
    let mark = |is_needed| if is_needed { "'" } else { "" };
    match (mark(needs_mark_before(text)), mark(needs_mark_after(text))) {
        ("", "") => text.into(),
        (before, after) => format!("{before}{text}{after}").into(),
    }
}

/// A cell's text, without its padding and what [`Writer`] added.
pub fn text_of(cell: &str) -> &str {
    let cell = cell.trim_matches(is_padding);
    let cell = cell.strip_prefix('\'').filter(|rest| needs_mark_before(rest)).unwrap_or(cell);
    cell.strip_suffix('\'').filter(|rest| needs_mark_after(rest)).unwrap_or(cell)
}

/// Writes a file, or a later part of one.
pub struct Writer(csv::Writer<Vec<u8>>);

impl Writer {
    pub fn with_header(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut writer = Self(csv::WriterBuilder::new().flexible(true).from_writer(BYTE_ORDER_MARK.into()));
        writer.row(names)?;
        Ok(writer)
    }

    pub fn continuing() -> Self {
        Self(csv::Writer::from_writer(Vec::new()))
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Error> {
        for cell in cells {
            self.0.write_field(&*guard(cell.as_ref())).map_err(Error::internal)?;
        }
        self.0.write_record(None::<&[u8]>).map_err(Error::internal)
    }

    pub fn into_bytes(self) -> Result<Vec<u8>, Error> {
        self.0.into_inner().map_err(Error::internal)
    }
}
