//! Commits a change to a map atomically, and retries it if another writer commits first.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::{sync::Mutex, time::Instant};

use super::{
    Map,
    draft::{Draft, NewVersion, Quota},
    pages::Head,
    view::MapError,
};
use crate::{error::Error, model::Plan, store::StoreError};

/// The writers in one process queue for a mutex, which is cheaper than losing races and retrying. The
/// domain's id chooses the mutex.
static WRITER_MUTEXES: [Mutex<()>; 16] = [const { Mutex::const_new(()) }; 16];
/// A change that takes this long could lose every race against quick changes on other nodes. So after it
/// loses one, it locks the head for its next attempt.
const SLOW_ATTEMPT: Duration = Duration::from_millis(200);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(50);
const LOCK_WAIT_TIMEOUT: Duration = Duration::from_secs(20);

impl Map<'_> {
    /// Runs `work` on a draft of the current map and commits the draft. If another writer commits first,
    /// `work` runs again on the new map. A draft with no changes writes nothing.
    pub async fn change<T>(&self, work: impl AsyncFn(&mut Draft) -> Result<T, MapError>) -> Result<T, Error> {
        let maps = self.maps;
        let plan = maps.tenants.plan_of(self.workspace).await?;
        let mutex = &WRITER_MUTEXES[self.domain.0.unsigned_abs() as usize % WRITER_MUTEXES.len()];
        let _guard = mutex.lock().await;
        let change_started_at = Instant::now();
        // The lock's expiry time also identifies it, so a writer can recognise its own lock.
        let mut own_lock = None;
        loop {
            let attempt_started_at = Instant::now();
            let head = maps.pages.reload_head(self.domain).await?;
            let is_locked = head.locked_until.is_some_and(|until| maps.clock.now() < until);
            if is_locked && head.locked_until != own_lock {
                if change_started_at.elapsed() > LOCK_WAIT_TIMEOUT {
                    return Err(StoreError::new("timed out waiting for another change of a URL map").into());
                }
                tokio::time::sleep(LOCK_POLL_INTERVAL).await;
                continue;
            }
            let quota = self.quota(plan.as_ref(), &head).await?;
            let mut draft = Draft::new(self, Arc::clone(&head), quota);
            let attempt = async {
                let value = work(&mut draft).await?;
                Ok(self.commit(draft).await?.then_some(value))
            };
            match attempt.await {
                Ok(Some(value)) => return Ok(value),
                Err(MapError::Other(error)) => return Err(error),
                // In both of these cases another writer has committed first.
                Err(MapError::PageMissing) => _ = maps.newer_head(self.domain, &head).await?,
                Ok(None) => {}
            }
            if attempt_started_at.elapsed() > SLOW_ATTEMPT {
                own_lock = Some(self.try_lock_head(2 * attempt_started_at.elapsed()).await?);
            }
        }
    }

    /// The result is `None` if the plan does not limit map entries.
    async fn quota<'p>(&self, plan: Option<&'p Plan>, head: &Head) -> Result<Option<Quota<'p>>, Error> {
        let Some(plan) = plan else { return Ok(None) };
        let Some(limit) = plan.map_entries else { return Ok(None) };
        let in_all_maps = self.maps.entry_count(self.workspace.id).await?;
        let in_other_maps = in_all_maps.saturating_sub(head.size().total());
        Ok(Some(Quota { plan, max_entries: limit.saturating_sub(in_other_maps) }))
    }

    /// Returns the time at which the lock ends. If the swap loses, the next attempt runs without a lock.
    async fn try_lock_head(&self, duration: Duration) -> Result<Timestamp, Error> {
        let until = self.maps.clock.now() + SignedDuration::try_from(duration).unwrap_or_default();
        let head = self.maps.pages.reload_head(self.domain).await?;
        let locked_head = Head { locked_until: Some(until), ..Head::clone(&head) };
        self.maps.pages.swap_head(self.domain, &head, locked_head).await?;
        Ok(until)
    }

    /// Returns false if another writer has committed first.
    async fn commit(&self, draft: Draft<'_>) -> Result<bool, MapError> {
        if draft.view.changes.is_empty() {
            return Ok(true);
        }
        let pages = &self.maps.pages;
        let old_head = Arc::clone(&draft.view.head);
        let NewVersion { head, new_pages, replaced_pages } = draft.into_new_version().await?;
        // If the swap wins, the replaced pages are garbage. If it loses, the new pages are.
        let mut possible_garbage = replaced_pages;
        possible_garbage.extend(new_pages.iter().map(|(id, _)| *id));
        pages.insert(self.domain, new_pages).await?;
        let is_committed = pages.swap_head(self.domain, &old_head, head).await?;
        // This call also reloads the head, so this node serves the change at once. If the call fails, the
        // change feed reloads the head and the compaction job removes the pages.
        if let Err(error) = pages.remove_unlisted(self.domain, &possible_garbage).await {
            error.report();
        }
        Ok(is_committed)
    }
}
