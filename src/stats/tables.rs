//! Where the sums are stored, and how a record knows the batches that it holds.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Stats, compaction::Progress, day::Day, ranking::Ranking};
use crate::{
    model::WorkspaceId,
    store::{StoreResult, Table, collections},
};

/// A writer's mark must last until it tries again, which is at once.
const MAX_WRITERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Workspace,
    /// By its position.
    Link(u64),
}

/// The date comes first, so that merging finds a day's records together.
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
    /// By [`day_key`].
    pub(super) fn days(&self, workspace: WorkspaceId) -> Table<'_, Day> {
        Table::new(&*self.store, collections::DAILY_STATS.of_workspace(workspace))
    }

    /// By date, and by [`month_key`], so that a year takes few records.
    pub(super) fn rankings(&self, workspace: WorkspaceId) -> Table<'_, Ranking> {
        Table::new(&*self.store, collections::TOP_LINKS.of_workspace(workspace))
    }

    /// By workspace.
    pub(super) fn progress(&self) -> Table<'_, Progress> {
        Table::new(&*self.store, collections::STATS_COMPACTION.single())
    }

    pub async fn purge(&self, workspace: WorkspaceId) -> StoreResult<()> {
        self.days(workspace).clear().await?;
        self.rankings(workspace).clear().await?;
        self.progress().remove(&workspace.to_string()).await
    }
}

/// Names a batch: the writer is random for each run of a server, and its numbers rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct BatchId(pub i64, pub u64);

/// The last batch that each writer added to a record, so that one sent again adds nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct AppliedBatches(Vec<BatchId>);

impl AppliedBatches {
    /// False if the record has this batch already.
    pub fn admit(&mut self, batch_id @ BatchId(writer, number): BatchId) -> bool {
        if self.0.iter().any(|known| known.0 == writer && known.1 >= number) {
            return false;
        }
        self.0.retain(|known| known.0 != writer);
        self.0.insert(0, batch_id);
        self.0.truncate(MAX_WRITERS);
        true
    }
}
