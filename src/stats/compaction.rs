//! Shrinks old daily records, by dropping the details that reports no longer need.

use jiff::{Timestamp, ToSpan, civil::Date};

use super::{Stats, click::utc_date, day::Day, tables::CompactionProgress};
use crate::{
    model::WorkspaceId,
    store::{StoreError, StoreResult},
};

/// Yesterday keeps its visitor sketch, because some of its clicks may not be written yet.
const DAYS_WITH_SKETCH: i32 = 1;
/// Reports are exact to the quarter of an hour for 35 days. One more UTC day covers every time zone.
const DAYS_WITH_QUARTERS: i32 = 36;
const BATCH_SIZE: u16 = 250;

impl Stats {
    /// Compacts the daily records. It is safe to repeat, and to run on several nodes at once.
    pub async fn compact_old_days(&self, workspace: WorkspaceId, now: Timestamp) -> StoreResult<()> {
        let ago = |days: i32| utc_date(now).saturating_sub(days.days());
        let wanted =
            CompactionProgress { sketches: ago(DAYS_WITH_SKETCH), quarters: ago(DAYS_WITH_QUARTERS) };
        let key = workspace.to_string();
        let done = self.progress().get(&key).await?.unwrap_or_default();
        if done.sketches < wanted.sketches {
            self.change_days(workspace, done.sketches, wanted.sketches, Day::drop_sketch).await?;
            let merge = |day: &mut Day| {
                // A click that was written late may have started a new visitor sketch.
                day.drop_sketch();
                day.merge_quarters();
            };
            self.change_days(workspace, done.quarters, wanted.quarters, merge).await?;
            self.progress().update(&key, |_| Ok::<_, StoreError>(Some(wanted))).await?;
        }
        Ok(())
    }

    /// Applies `change` to the daily records from `first` up to, but not including, `end`.
    async fn change_days(
        &self,
        workspace: WorkspaceId,
        first: Date,
        end: Date,
        change: impl Fn(&mut Day),
    ) -> StoreResult<()> {
        let days = self.days(workspace);
        let mut after = first.to_string();
        let end = end.to_string();
        loop {
            let page = days.page("", &after, BATCH_SIZE).await?;
            let mut keys: Vec<_> = page.into_iter().map(|(key, _)| key).filter(|key| *key < end).collect();
            let apply = |_, mut day: Option<Day>| {
                if let Some(day) = &mut day {
                    change(day);
                }
                day
            };
            days.update_many(&keys, apply).await?;
            match keys.pop() {
                Some(last) => after = last,
                None => return Ok(()),
            }
        }
    }
}
