//! Moving in and out: links and URL maps as files.
//!
//! A file is read through once before anything is written, so one that cannot be understood changes nothing.

mod cells;
mod export;
mod layout;
mod link_formats;
mod link_import;
mod map_formats;
mod map_import;
mod records;
mod sheet;

use std::sync::Arc;

pub use export::Export;
pub use layout::Column;
pub use link_formats::LinkColumn;
pub use map_formats::MapColumn;
use serde::Serialize;
pub use sheet::{Sheet, Source};
use utoipa::ToSchema;

use crate::{error::Error, model::Host};

const EXAMPLES: usize = 5;

/// How an import is to be run.
pub struct ImportOptions<'a> {
    /// Only say what would happen.
    pub is_dry_run: bool,
    /// For links: where all go, whatever host a row names.
    pub domain: Option<Host>,
    /// Told how many more rows are done.
    pub progress: &'a dyn Fn(u64),
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[schema(as = ImportResult)]
pub struct ImportResult {
    pub created: u64,
    /// There already, and left as they are.
    pub unchanged: u64,
    pub failed: u64,
    /// One for each failed row, by line.
    pub errors: Vec<RowError>,
    /// The first few that are new: an address, and where it leads.
    #[serde(skip)]
    pub examples: Vec<(String, String)>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RowError {
    /// From 1, as in an editor.
    pub line: u64,
    #[schema(value_type = String)]
    pub detail: Arc<str>,
}

impl ImportResult {
    /// `Ok(true)` is created. A failure that is not the row's ends the import.
    fn count(&mut self, line: u64, result: Result<bool, Error>) -> Result<(), Error> {
        match result {
            Ok(true) => self.created += 1,
            Ok(false) => self.unchanged += 1,
            Err(error @ (Error::Store(_) | Error::Internal(_))) => return Err(error),
            Err(error) => self.fail(line, &error.to_string()),
        }
        Ok(())
    }

    fn note_example(&mut self, example: impl FnOnce() -> (String, String)) {
        self.examples.extend((self.examples.len() < EXAMPLES).then(example));
    }

    fn fail(&mut self, line: u64, detail: &str) {
        // A million rows often fail for one reason.
        let same = self.errors.last().map(|last| &last.detail).filter(|last| ***last == *detail);
        let detail = same.cloned().unwrap_or_else(|| detail.into());
        match self.errors.last_mut().filter(|last| last.line == line) {
            // A row may make two links.
            Some(last) if last.detail == detail => {}
            Some(last) => last.detail = format!("{} {detail}", last.detail).into(),
            None => {
                self.failed += 1;
                self.errors.push(RowError { line, detail });
            }
        }
    }
}

/// The file as a whole cannot be used.
fn bad_file(reason: impl std::fmt::Display) -> Error {
    Error::invalid("file", reason)
}
