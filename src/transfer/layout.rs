//! Telling what kind of file it is, from its first rows.

use std::io::{Read, Seek};

use super::{
    bad_file,
    records::{Record, Records, Split},
};
use crate::error::Error;

/// The header is looked for in this many filled rows.
const FIRST_ROWS: usize = 50;

/// A vendor's name for each column. Case, spaces, hyphens and underscores do not count.
pub type Format<C> = &'static [(&'static str, C)];

/// A file with no header.
pub struct Bare<C: 'static> {
    pub split: Split,
    pub columns: Format<C>,
    /// Whether these cells look like one of its rows.
    pub fits: fn(&[String]) -> bool,
}

/// What the columns of a kind of file can mean.
pub trait Column: Copy + PartialEq + Send + 'static {
    /// The first is anyone's, and its names count in the others too.
    const FORMATS: &'static [Format<Self>];
    const BARE: &'static [Bare<Self>];
    /// What makes a row a header, in the order of a file with none.
    const REQUIRED: &'static [Self];
    /// For a file that has no such header.
    const EXPECTED: &'static str;
}

#[derive(Clone)]
pub(super) struct Layout<C> {
    pub split: Split,
    /// 0 if there is no header.
    pub header_line: u64,
    /// Of each place in a row.
    pub columns: Vec<(String, Option<C>)>,
}

impl<C: Column> Layout<C> {
    pub fn of(file: &mut (impl Read + Seek)) -> Result<Self, Error> {
        let mut best = None::<(usize, Split, Record, &Format<C>)>;
        let mut fault = None;
        for split in Split::DELIMITED {
            for record in first_rows(file, split, &mut fault)? {
                let Some((known, format)) = best_format::<C>(&record) else { continue };
                if best.as_ref().is_none_or(|(most, ..)| known > *most) {
                    best = Some((known, split, record, format));
                }
            }
        }
        if let Some((_, split, header, format)) = best {
            return Self::under(header, split, format);
        }
        let mut best = None::<(usize, &Bare<C>)>;
        let mut is_empty = true;
        for bare in C::BARE {
            let mut rows = first_rows(file, bare.split, &mut fault)?;
            rows.retain(|row| !row.is_comment());
            is_empty &= rows.is_empty();
            if bare.split == Split::Whole && have_columns(&rows) {
                continue;
            }
            let fitting = rows.iter().filter(|row| (bare.fits)(&row.cells)).count();
            if fitting > best.map_or(0, |(most, _)| most) && fitting * 3 >= rows.len() {
                best = Some((fitting, bare));
            }
        }
        let unknown = || bad_file(if is_empty { "is empty" } else { C::EXPECTED });
        let (_, bare) = best.ok_or_else(|| fault.unwrap_or_else(unknown))?;
        let columns = bare.columns.iter().map(|(name, column)| ((*name).to_owned(), Some(*column)));
        Ok(Self { split: bare.split, header_line: 0, columns: columns.collect() })
    }

    pub fn place(&self, column: C) -> Option<usize> {
        self.columns.iter().position(|(_, meaning)| *meaning == Some(column))
    }

    /// As the file's header has it.
    pub fn name_of(&self, column: C) -> Option<String> {
        Some(format!("{:.60}", self.columns[self.place(column)?].0))
    }

    /// Has a row's error name the file's column in place of our field.
    pub fn reword(&self, error: Error, column_of: impl Fn(&str) -> Option<C>) -> Error {
        let (field, reason) = match &error {
            Error::Invalid { field, reason } => (field.as_str(), reason),
            Error::Taken { field, reason } => (*field, reason),
            _ => return error,
        };
        let (field, item) = field.split_at(field.find('[').unwrap_or(field.len()));
        match column_of(field).and_then(|column| self.name_of(column)) {
            Some(name) => Error::invalid(name + item, reason),
            None => error,
        }
    }

    /// A title above the header is no row, but data up there must not vanish. Sorting a sheet may put it there.
    pub fn is_row(&self, record: &Record) -> bool {
        let fits = |cells: &[String]| C::BARE.iter().any(|bare| (bare.fits)(cells));
        let cell = |column: &C| Some(record.cell(self.place(*column)?).to_owned());
        match self.header_line {
            0 => !record.is_comment(),
            header if record.line < header => {
                let required: Vec<_> = C::REQUIRED.iter().filter_map(cell).collect();
                fits(&record.cells) || fits(&required) || are_addresses(&required)
            }
            header => record.line > header,
        }
    }

    fn under(header: Record, split: Split, format: &Format<C>) -> Result<Self, Error> {
        let mut meanings = meanings(&header, format);
        for (place, name) in header.cells.iter().enumerate() {
            let twin =
                meanings[..place].iter().position(|other| other.is_some() && *other == meanings[place]);
            if let Some(twin) = twin {
                return Err(bad_file(format_args!(
                    "the columns '{:.60}' and '{name:.60}' in line {} mean the same. Rename or remove one",
                    header.cells[twin], header.line
                )));
            }
        }
        for (place, general) in self::meanings(&header, &C::FORMATS[0]).into_iter().enumerate() {
            if meanings[place].is_none() && !meanings.contains(&general) {
                meanings[place] = general;
            }
        }
        let split = if header.cells.len() == 1 { Split::Whole } else { split };
        Ok(Self {
            split,
            header_line: header.line,
            columns: header.cells.into_iter().zip(meanings).collect(),
        })
    }
}

/// Looser than for a file with no header: a URL may have a space, and Magento's paths have no first slash.
fn are_addresses(cells: &[String]) -> bool {
    let is_one_thing = |cell: &String| cell.split_once(' ').is_none_or(|(start, _)| start.contains('/'));
    let is_address = |cell: &String| cell.contains(['/', '.']) && cell.contains(char::is_alphabetic);
    cells.iter().all(is_one_thing) && cells.iter().any(is_address)
}

/// Under the wrong delimiter a sound file may seem broken, so a fault only ends the sample.
fn first_rows(
    file: &mut (impl Read + Seek),
    split: Split,
    fault: &mut Option<Error>,
) -> Result<Vec<Record>, Error> {
    file.rewind().map_err(bad_file)?;
    let records = Records::new(file, split).take(FIRST_ROWS);
    Ok(records.map_while(|record| record.map_err(|error| _ = fault.get_or_insert(error)).ok()).collect())
}

/// Whether lines that pass for URLs are rather a URL and more. A query or a map's position may have commas.
fn have_columns(rows: &[Record]) -> bool {
    [',', ';'].into_iter().any(|delimiter| {
        let count = |row: &Record| row.cell(0).matches(delimiter).count();
        let is_in_path =
            |row: &Record| row.cell(0).split(delimiter).next().is_some_and(|url| !url.contains(['?', '@']));
        rows.len() > 1
            && rows.iter().all(|row| count(row) > 0 && count(row) == count(&rows[0]))
            && rows.iter().any(is_in_path)
    })
}

/// The format that knows the most of this row's cells as columns, and how many.
fn best_format<C: Column>(row: &Record) -> Option<(usize, &'static Format<C>)> {
    if row.cells.iter().any(|cell| cell.contains("://")) {
        return None;
    }
    let rate = |format| {
        let meanings = meanings(row, format);
        let is_first =
            |place: &usize| meanings[*place].is_some() && !meanings[..*place].contains(&meanings[*place]);
        let known = (0..meanings.len()).filter(is_first).count();
        C::REQUIRED.iter().all(|column| meanings.contains(&Some(*column))).then_some((known, format))
    };
    C::FORMATS.iter().rev().filter_map(rate).max_by_key(|(known, _)| *known)
}

fn meanings<C: Column>(row: &Record, format: &Format<C>) -> Vec<Option<C>> {
    let meaning = |cell: &String| {
        format.iter().find(|(name, _)| letters(name).eq(letters(cell))).map(|(_, column)| *column)
    };
    row.cells.iter().map(meaning).collect()
}

/// Also without a note such as `(UTC)`, or the star of a required column.
fn letters(name: &str) -> impl Iterator<Item = char> {
    let name = name.chars().take_while(|letter| *letter != '(');
    name.filter(|letter| !letter.is_whitespace() && !"_-*:".contains(*letter))
        .map(|letter| letter.to_ascii_lowercase())
}
