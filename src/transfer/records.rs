//! A file as a series of records, each with its line.

use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::bad_file;
use crate::{error::Error, support::spreadsheet};

/// Above the longest row that a link can have. A quote that is never closed ends here.
const MAX_ROW_BYTES: usize = 4 << 20;
const MAX_CELLS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    At(u8),
    /// At white space, with no quotes, up to a `#`.
    Words,
    /// One cell a line, which may hold commas.
    Whole,
}

impl Split {
    pub const DELIMITED: [Self; 3] = [Self::At(b','), Self::At(b';'), Self::At(b'\t')];

    fn reader<R: Read>(self, text: R) -> csv::Reader<R> {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).quoting(self != Self::Words);
        builder.delimiter(if let Self::At(delimiter) = self { delimiter } else { b',' }).from_reader(text)
    }
}

pub(super) struct Record {
    pub line: u64,
    /// Trimmed, and at least one is filled.
    pub cells: Vec<String>,
}

impl Record {
    pub fn cell(&self, place: usize) -> &str {
        self.cells.get(place).map_or("", String::as_str)
    }

    pub fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }
}

/// Keeps what the parser has read, since that counts only `\n` and passes over empty lines.
struct Kept<R> {
    text: DecodeReaderBytes<R, Vec<u8>>,
    bytes: Vec<u8>,
    /// How many of `bytes` are passed.
    passed: usize,
    /// How many came before `bytes`.
    dropped: u64,
    lines: Lines,
}

impl<R> Kept<R> {
    /// Up to this position in the text.
    fn pass_to(&mut self, end: u64) -> &[u8] {
        let bytes = &self.bytes[self.passed..(end - self.dropped) as usize];
        self.passed += bytes.len();
        self.lines.pass(bytes);
        bytes
    }

    /// Returns the line after them.
    fn pass_line_ends(&mut self) -> u64 {
        let count = self.bytes[self.passed..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        self.pass_to(self.dropped + (self.passed + count) as u64);
        self.lines.ended + 1
    }
}

impl<R: Read> Read for Kept<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Empty lines are no part of the row after them.
        self.pass_line_ends();
        self.dropped += self.bytes.drain(..std::mem::take(&mut self.passed)).len() as u64;
        if self.bytes.len() > MAX_ROW_BYTES {
            return Err(io::Error::other("a row is past the limit of 4 MiB. Is a quote not closed?"));
        }
        let count = self.text.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..count]);
        Ok(count)
    }
}

pub(super) struct Records<R> {
    reader: csv::Reader<Kept<R>>,
    split: Split,
    record: csv::ByteRecord,
}

#[derive(Default)]
struct Lines {
    ended: u64,
    is_after_return: bool,
}

impl Lines {
    fn pass(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.ended += u64::from(byte == b'\r' || byte == b'\n' && !self.is_after_return);
            self.is_after_return = byte == b'\r';
        }
    }
}

impl<R: Read> Records<R> {
    pub fn new(file: R, split: Split) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let reader =
            split.reader(Kept { text, bytes: Vec::new(), passed: 0, dropped: 0, lines: Lines::default() });
        Self { reader, split, record: csv::ByteRecord::new() }
    }

    /// It may be empty, if its padding is of a rarer kind.
    fn read(&mut self) -> Result<Option<Record>, Error> {
        let (line, bytes) = loop {
            let outcome = self.reader.read_byte_record(&mut self.record);
            let end = self.reader.position().byte();
            let kept = self.reader.get_mut();
            let line = kept.pass_line_ends();
            if !outcome.map_err(|error| bad_file(format_args!("cannot be read at line {line}: {error}")))? {
                return Ok(None);
            }
            let bytes = kept.pass_to(end);
            // A spreadsheet may save millions of blank rows, so they cost no allocation.
            if !self.record.as_slice().trim_ascii().is_empty() {
                break (line, bytes);
            }
        };
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
            bad_file(format_args!(
                "line {line} is not UTF-8 text. The file has another encoding, or is a workbook: save it as CSV UTF-8"
            ))
        })?;
        if matches!(self.split, Split::At(_))
            && self.record.iter().skip(MAX_CELLS).any(|cell| !cell.is_empty())
        {
            return Err(bad_file(format_args!("line {line} has more than the limit of {MAX_CELLS} cells")));
        }
        let is_closed = |cell: &str| text.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        let mut cells = self.record.iter().map(|cell| str::from_utf8(cell).unwrap_or_default());
        // A later stray quote closes the first, with rows between them.
        let is_row = |line: &str| {
            matches!(self.split, Split::At(delimiter) if line.contains('/')
                && line.split(char::from(delimiter)).count() >= self.record.len().max(2))
        };
        if cells.any(|cell| {
            cell.contains(['\r', '\n']) && (!is_closed(cell) || cell.split(['\r', '\n']).skip(1).any(is_row))
        }) {
            return Err(bad_file(format_args!("line {line} opens a quote that is not closed")));
        }
        Ok(Some(Record { line, cells: cells_of(&self.record, text, self.split) }))
    }
}

fn cells_of(record: &csv::ByteRecord, text: &str, split: Split) -> Vec<String> {
    let trimmed = |record: &csv::ByteRecord| -> Vec<String> {
        record
            .iter()
            .take(MAX_CELLS)
            .map(|cell| spreadsheet::text_of(&String::from_utf8_lossy(cell)).to_owned())
            .collect()
    };
    let has_padded_quote = |cell: &[u8]| cell.starts_with(b" ") && cell.trim_ascii_start().starts_with(b"\"");
    match split {
        Split::Words if text.trim_start().starts_with('#') => Vec::new(),
        Split::Words => text
            .split_whitespace()
            .take_while(|word| !word.starts_with('#'))
            .take(MAX_CELLS)
            .map(Into::into)
            .collect(),
        // A spreadsheet fills each row up with empty cells.
        Split::Whole if text.starts_with('"') => {
            trimmed(record).iter().map(|cell| cell.trim_end_matches([';', '\t']).to_owned()).collect()
        }
        Split::Whole => vec![spreadsheet::text_of(text.trim_end().trim_end_matches([',', ';'])).to_owned()],
        // CSV knows a quote only right after the delimiter, and people type `a, "b, c"`.
        Split::At(delimiter) if record.iter().any(has_padded_quote) => {
            let mut is_in_quotes = false;
            let pieces = text.as_bytes().split(|byte| *byte == delimiter).map(|piece| {
                let opens = !is_in_quotes && piece.trim_ascii_start().starts_with(b"\"");
                let quotes = piece.iter().filter(|byte| **byte == b'"').count();
                is_in_quotes ^= (opens || is_in_quotes) && quotes % 2 == 1;
                if opens { piece.trim_ascii_start() } else { piece }
            });
            let tight = pieces.collect::<Vec<_>>().join(&delimiter);
            trimmed(split.reader(&*tight).byte_records().flatten().next().as_ref().unwrap_or(record))
        }
        Split::At(_) => trimmed(record),
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_empty = |record: &Record| record.cells.iter().all(String::is_empty);
        std::iter::from_fn(|| self.read().transpose()).find(|record| !record.as_ref().is_ok_and(is_empty))
    }
}
