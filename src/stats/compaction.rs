//! Makes old days smaller.

use jiff::{Timestamp, ToSpan, civil::Date};
use serde::{Deserialize, Serialize};

use super::{Stats, click::utc_date, day::Day};
use crate::{
    model::WorkspaceId,
    store::{StoreError, StoreResult},
};

/// Yesterday's clicks may still be on their way.
const DAYS_WITH_SKETCH: i32 = 1;
/// 35 days in any zone.
const DAYS_WITH_QUARTERS: i32 = 36;
const RECORDS_AT_ONCE: u16 = 250;

/// For each step, the first day that has not had it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    sketches: Date,
    quarters: Date,
}

impl Stats {
    /// Safe to repeat, and on several nodes at once.
    pub async fn compact_old_days(&self, workspace: WorkspaceId, now: Timestamp) -> StoreResult<()> {
        let ago = |days: i32| utc_date(now).saturating_sub(days.days());
        let wanted = Progress { sketches: ago(DAYS_WITH_SKETCH), quarters: ago(DAYS_WITH_QUARTERS) };
        let key = workspace.to_string();
        let done = self.progress().get(&key).await?.unwrap_or_default();
        if done.sketches < wanted.sketches {
            self.change_days(workspace, done.sketches, wanted.sketches, Day::drop_sketch).await?;
            let merge = |day: &mut Day| {
                // A click that came late has begun a new one.
                day.drop_sketch();
                day.merge_quarters();
            };
            self.change_days(workspace, done.quarters, wanted.quarters, merge).await?;
            self.progress().update(&key, |_| Ok::<_, StoreError>(Some(wanted))).await?;
        }
        Ok(())
    }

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
            let page = days.page("", &after, RECORDS_AT_ONCE).await?;
            let mut keys: Vec<_> = page.into_iter().map(|(key, _)| key).filter(|key| *key < end).collect();
            let apply = |_, mut day: Option<Day>| {
                day.iter_mut().for_each(&change);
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
