//! Counts the paths that were answered with 404. The counts are approximate, and a few may be lost.

use std::{cmp::Reverse, convert::Infallible, mem, time::Duration};

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Map, Maps, action::Action, item::path_key};
use crate::{
    error::Error,
    model::DomainId,
    store::{StoreError, StoreResult, Table, collections},
};

const WRITE_INTERVAL: Duration = Duration::from_secs(3);
// Visitors choose the paths, so their length and their number for each domain must be limited.
const MAX_PATH_BYTES: usize = 500;
const MAX_BUFFERED_PATHS: usize = 2000;
const MAX_STORED_PATHS: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Miss {
    /// The path as it was first requested, without its query.
    pub path: String,
    pub count: u64,
    #[schema(value_type = String, format = DateTime)]
    pub last_at: Timestamp,
}

/// The counts by domain and path that have not been written to the store yet.
#[derive(Default)]
pub(super) struct MissBuffer(Mutex<HashMap<DomainId, HashMap<String, u64>>>);

impl Maps {
    fn miss_table(&self) -> Table<'_, Vec<Miss>> {
        Table::new(&*self.store, collections::MAP_MISSES.single())
    }

    pub fn count_miss(&self, domain: DomainId, path: &str) {
        if path.len() > MAX_PATH_BYTES {
            return;
        }
        let mut domains = self.misses.0.lock();
        let paths = domains.entry(domain).or_default();
        // A scanner requests many paths once each. Dropping the rarer half keeps the paths that matter.
        if paths.len() >= MAX_BUFFERED_PATHS {
            let mut counts: Vec<_> = paths.drain().collect();
            counts.sort_unstable_by_key(|(_, count)| Reverse(*count));
            paths.extend(counts.into_iter().take(MAX_BUFFERED_PATHS / 2));
        }
        *paths.entry(path.to_owned()).or_default() += 1;
    }

    /// Writes the buffered counts to the store every few seconds.
    pub async fn keep_writing_misses(&self) -> Infallible {
        loop {
            tokio::time::sleep(WRITE_INTERVAL).await;
            self.write_misses().await.unwrap_or_else(|error| error.report());
        }
    }

    pub async fn write_misses(&self) -> StoreResult<()> {
        let buffered = mem::take(&mut *self.misses.0.lock());
        let now = self.clock.now();
        for (domain, counts) in buffered {
            let add = |stored: Option<Vec<Miss>>| {
                Ok::<_, StoreError>(Some(add_counts(stored.unwrap_or_default(), &counts, now)))
            };
            self.miss_table().update(&domain.0.to_string(), add).await?;
        }
        Ok(())
    }
}

/// Adds new counts to the stored misses, and keeps the most frequent of those that have not expired.
/// All spellings of a path count as one.
fn add_counts(stored: Vec<Miss>, counts: &HashMap<String, u64>, now: Timestamp) -> Vec<Miss> {
    let unexpired =
        stored.into_iter().filter(|miss| !collections::MAP_MISSES.retention.is_over(miss.last_at, now));
    let mut by_path: HashMap<_, _> = unexpired.map(|miss| (path_key(&miss.path), miss)).collect();
    for (path, count) in counts {
        let miss =
            by_path.entry(path_key(path)).or_insert(Miss { path: path.clone(), count: 0, last_at: now });
        miss.count += count;
        miss.last_at = now;
    }
    let mut misses: Vec<_> = by_path.into_values().collect();
    misses.sort_by_key(|miss| Reverse((miss.count, miss.last_at)));
    misses.truncate(MAX_STORED_PATHS);
    misses
}

impl Map<'_> {
    /// The misses, most frequent first. A path that has been given a redirect since is left out.
    pub async fn misses(&self) -> Result<Vec<Miss>, Error> {
        let mut without_redirect = Vec::new();
        for miss in self.maps.miss_table().get(&self.domain.0.to_string()).await?.unwrap_or_default() {
            let action = self.maps.resolve(self.domain, &miss.path, "").await?;
            // An entity's path stays in the list, because the site may answer its target with 404.
            if matches!(action, None | Some(Action::Rewrite(_))) {
                without_redirect.push(miss);
            }
        }
        Ok(without_redirect)
    }
}
