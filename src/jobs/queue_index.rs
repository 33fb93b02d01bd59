//! The index of the queues that have jobs, so that an idle node reads one small collection.
//!
//! An entry is written before its job. A crash in between leaves an entry for an empty queue, which a runner removes.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    model::WorkspaceId,
    store::{Store, StoreResult, Table, collections::JOB_QUEUES},
};

/// A writer stores its job within this time of the index entry. Until then, nobody postpones or removes the entry.
const TIME_TO_WRITE_JOB: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct QueueEntry {
    /// No job of the queue is available before this time.
    pub due: Timestamp,
    marked_at: Timestamp,
}

fn table(store: &dyn Store) -> Table<'_, QueueEntry> {
    Table::new(store, JOB_QUEUES.single())
}

pub(super) async fn all(store: &dyn Store) -> StoreResult<Vec<(WorkspaceId, QueueEntry)>> {
    let entries = table(store).all("").await?.into_iter();
    Ok(entries.filter_map(|(key, entry)| Some((WorkspaceId(key.parse().ok()?), entry))).collect())
}

pub(super) async fn get(store: &dyn Store, queue: WorkspaceId) -> StoreResult<Option<QueueEntry>> {
    table(store).get(&queue.to_string()).await
}

/// Says that the queue is about to get a job that is available at `due`.
pub(super) async fn mark_due(
    store: &dyn Store,
    queue: WorkspaceId,
    due: Timestamp,
    now: Timestamp,
) -> StoreResult<()> {
    let lower_due = |entry: Option<QueueEntry>| {
        Ok(Some(QueueEntry { due: entry.map_or(due, |entry| entry.due.min(due)), marked_at: now }))
    };
    table(store).update(&queue.to_string(), lower_due).await.map(drop)
}

/// For a queue that had no available job at `now`. `next` is when it has one, or `None` if it is empty.
/// `entry` must have been read before the queue, so that a job which came in between keeps it unchanged.
pub(super) async fn postpone(
    store: &dyn Store,
    queue: WorkspaceId,
    entry: QueueEntry,
    next: Option<Timestamp>,
    now: Timestamp,
) -> StoreResult<()> {
    if now.duration_since(entry.marked_at) < TIME_TO_WRITE_JOB || next.is_some_and(|next| next <= now) {
        return Ok(());
    }
    let postponed = next.map(|due| QueueEntry { due, ..entry });
    table(store).swap([(queue.to_string(), Some(entry), postponed)]).await.map(drop)
}
