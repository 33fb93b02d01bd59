//! The collections of the stats, and their keys.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Stats, day::Day, ranking::Ranking};
use crate::{
    model::WorkspaceId,
    store::{Table, collections},
};

/// How far a workspace's daily records have been compacted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct CompactionProgress {
    /// The first day that may still have visitor sketches.
    pub sketches: Date,
    /// The first day that may still have clicks by the quarter of an hour.
    pub quarters: Date,
}

/// Whose clicks a daily record or a report counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Workspace,
    /// The link with this position in its workspace.
    Link(u64),
}

/// The date comes first in the key, so that compaction can scan the records of a range of days.
pub(super) fn day_key(date: Date, subject: Subject) -> String {
    match subject {
        Subject::Workspace => format!("{date}/all"),
        Subject::Link(position) => format!("{date}/{position:012}"),
    }
}

pub(super) fn month_key(date: Date) -> String {
    date.strftime("%Y-%m").to_string()
}

impl Stats {
    /// The daily records, by [`day_key`].
    pub(super) fn days(&self, workspace: WorkspaceId) -> Table<'_, Day> {
        Table::new(&*self.store, collections::DAILY_STATS.of_workspace(workspace))
    }

    /// The rankings, by date and also by [`month_key`], so that a report on a year reads few records.
    pub(super) fn rankings(&self, workspace: WorkspaceId) -> Table<'_, Ranking> {
        Table::new(&*self.store, collections::TOP_LINKS.of_workspace(workspace))
    }

    /// The progress of compaction, by workspace id.
    pub(super) fn progress(&self) -> Table<'_, CompactionProgress> {
        Table::new(&*self.store, collections::STATS_COMPACTION.single())
    }
}
