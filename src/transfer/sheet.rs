//! A file whose kind is known, and its rows by column.

use std::io::{Read, Seek};

use super::{
    ImportResult, bad_file,
    layout::{Column, Layout},
    records::{Record, Records, Split},
};
use crate::{error::Error, support::spreadsheet};

/// Added to a file of failed rows. No format knows it, so the mended file can keep it.
const PROBLEM: &str = "import_problem";

pub trait Source: Read + Seek + Send + 'static {}

impl<T: Read + Seek + Send + 'static> Source for T {}

pub struct Sheet<C> {
    file: Box<dyn Source>,
    pub(super) layout: Layout<C>,
    pub row_count: u64,
    /// A file from a tenant has limits, and one from the operator none.
    pub(super) is_limited: bool,
}

pub(super) struct Row<'a, C> {
    layout: &'a Layout<C>,
    record: Record,
}

impl<C: Column> Sheet<C> {
    /// Reads the file through, off the thread that serves requests.
    pub async fn open(mut file: impl Source, max_rows: Option<usize>) -> Result<Self, Error> {
        let survey = move || {
            let layout = Layout::of(&mut file)?;
            let mut sheet =
                Self { file: Box::new(file), layout, row_count: 0, is_limited: max_rows.is_some() };
            let mut count = 0;
            for row in sheet.rows()? {
                count += row.map(|_| 1)?;
                if let Some(limit) = max_rows.filter(|limit| count > *limit) {
                    return Err(bad_file(format_args!(
                        "has more than the limit of {limit} rows. Split it, or have the operator use the command"
                    )));
                }
            }
            Ok(Self { row_count: count as u64, ..sheet })
        };
        tokio::task::spawn_blocking(survey).await.map_err(Error::internal)?
    }

    pub(super) fn rows(&mut self) -> Result<impl Iterator<Item = Result<Row<'_, C>, Error>>, Error> {
        self.file.rewind().map_err(bad_file)?;
        let layout = &self.layout;
        let records = Records::new(&mut self.file, layout.split);
        Ok(records
            .filter(move |record| record.as_ref().map_or(true, |record| layout.is_row(record)))
            .map(move |record| record.map(|record| Row { layout, record })))
    }

    /// Those that are read, and those that are ignored.
    pub fn column_names(&self) -> (Vec<String>, Vec<String>) {
        let names = |is_read| {
            let columns = self.layout.columns.iter().filter(move |(_, meaning)| meaning.is_some() == is_read);
            columns.map(|(name, _)| format!("{name:.60}")).filter(|name| !name.is_empty()).take(50).collect()
        };
        (names(true), names(false))
    }

    /// A file to mend and import again: the failed rows, each with its problem.
    pub async fn failed_rows(mut self, outcome: ImportResult) -> Result<Vec<u8>, Error> {
        let write = move || {
            let names = self.layout.columns.iter().map(|(name, _)| name.as_str());
            let mut file = spreadsheet::Writer::with_header(
                names.clone().filter(|name| *name != PROBLEM).chain([PROBLEM]),
            )?;
            let places: Vec<_> =
                (0..).zip(names).filter(|(_, name)| *name != PROBLEM).map(|(place, _)| place).collect();
            let mut errors = outcome.errors.iter().peekable();
            for row in self.rows()? {
                let row = row?;
                if let Some(error) = errors.next_if(|error| error.line == row.line()) {
                    let problem = format!("Line {}: {}", error.line, error.detail);
                    // Cells past the last column stay there, so that the row fails until it is mended.
                    let extra =
                        row.extra_cells().iter().filter(|_| row.has_extra_cells()).map(String::as_str);
                    file.row(
                        places
                            .iter()
                            .map(|place| row.record.cell(*place))
                            .chain([problem.as_str()])
                            .chain(extra),
                    )?;
                }
            }
            file.into_bytes()
        };
        tokio::task::spawn_blocking(write).await.map_err(Error::internal)?
    }
}

impl<C: Column> Row<'_, C> {
    pub fn line(&self) -> u64 {
        self.record.line
    }

    /// Whether the file has this column.
    pub fn has(&self, column: C) -> bool {
        self.layout.place(column).is_some()
    }

    /// `None` for an empty cell.
    pub fn get(&self, column: C) -> Option<&str> {
        Some(self.record.cell(self.layout.place(column)?)).filter(|cell| !cell.is_empty())
    }

    /// A database's dump may spell an empty cell out.
    pub fn unless_null(&self, column: C) -> Option<&str> {
        self.get(column).filter(|cell| !matches!(*cell, "NULL" | "null" | "\\N" | "0000-00-00 00:00:00"))
    }

    pub fn parse<T>(&self, column: C, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, Error> {
        self.unless_null(column)
            .map(|cell| parse(cell).map_err(|reason| self.refusal(column, &reason)))
            .transpose()
    }

    /// It names the column as the file does, so it has no field for [`Layout::reword`] to take for ours.
    pub fn refusal(&self, column: C, reason: &str) -> Error {
        let name = self.layout.name_of(column).unwrap_or_default();
        let cell = self.get(column).unwrap_or("").escape_debug().to_string();
        Error::Malformed(format!("{name}: '{cell:.80}' {reason}"))
    }

    /// Refuses a row whose cells cannot be told from its header.
    pub fn check_shape(&self) -> Result<(), Error> {
        let is_bare_list = self.layout.split == Split::Whole && self.layout.header_line == 0;
        let reason = if self.line() < self.layout.header_line {
            "is above the header"
        } else if self.has_extra_cells() {
            "has more cells than there are columns. Put quotes around a cell that has the delimiter in it"
        } else if is_bare_list && self.record.cell(0).contains(char::is_whitespace) {
            "has white space. With no header, each line is one URL"
        } else {
            return Ok(());
        };
        Err(Error::invalid("row", reason))
    }

    fn extra_cells(&self) -> &[String] {
        self.record.cells.get(self.layout.columns.len()..).unwrap_or_default()
    }

    fn has_extra_cells(&self) -> bool {
        self.extra_cells().iter().any(|cell| !cell.is_empty())
    }
}
