//! The paths that were most often answered 404. The counts are a guide, and may lose a few.

use std::{cmp::Reverse, convert::Infallible, mem, time::Duration};

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Map, Maps, item::path_key};
use crate::{
    error::Error,
    model::DomainId,
    store::{StoreError, StoreResult, Table, collections},
};

const INTERVAL: Duration = Duration::from_secs(3);
/// Visitors choose the paths, so each of these is a bound.
const MAX_PATH_BYTES: usize = 500;
const MAX_WAITING: usize = 2000;
const MAX_STORED: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Miss {
    /// As it was first asked for, without its query.
    pub path: String,
    pub count: u64,
    #[schema(value_type = String, format = DateTime)]
    pub last_at: Timestamp,
}

#[derive(Default)]
pub(super) struct MissTally(Mutex<HashMap<DomainId, HashMap<String, u64>>>);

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
        // A scan of paths that are each asked for once must not crowd out the ones that matter.
        if paths.len() >= MAX_WAITING {
            let mut counts: Vec<_> = paths.drain().collect();
            counts.sort_unstable_by_key(|(_, count)| Reverse(*count));
            paths.extend(counts.into_iter().take(MAX_WAITING / 2));
        }
        *paths.entry(path.to_owned()).or_default() += 1;
    }

    pub async fn keep_writing_misses(&self) -> Infallible {
        loop {
            tokio::time::sleep(INTERVAL).await;
            self.write_misses().await.unwrap_or_else(|error| error.report());
        }
    }

    pub async fn write_misses(&self) -> StoreResult<()> {
        let waiting = mem::take(&mut *self.misses.0.lock());
        let now = self.clock.now();
        for (domain, paths) in waiting {
            let add = |stored: Option<Vec<Miss>>| {
                let recent = stored
                    .into_iter()
                    .flatten()
                    .filter(|miss| !collections::MAP_MISSES.retention.is_over(miss.last_at, now));
                let mut misses: HashMap<_, _> = recent.map(|miss| (path_key(&miss.path), miss)).collect();
                for (path, count) in &paths {
                    let miss = misses.entry(path_key(path)).or_insert(Miss {
                        path: path.clone(),
                        count: 0,
                        last_at: now,
                    });
                    (miss.count, miss.last_at) = (miss.count + count, now);
                }
                let mut misses: Vec<_> = misses.into_values().collect();
                misses.sort_by_key(|miss| Reverse((miss.count, miss.last_at)));
                misses.truncate(MAX_STORED);
                Ok::<_, StoreError>(Some(misses))
            };
            self.miss_table().update(&domain.0.to_string(), add).await?;
        }
        Ok(())
    }

    pub(super) async fn forget_misses(&self, domain: DomainId) -> StoreResult<()> {
        self.miss_table().remove(&domain.0.to_string()).await
    }
}

impl Map<'_> {
    /// The most frequent first, less those that a redirect has mended since.
    pub async fn misses(&self) -> Result<Vec<Miss>, Error> {
        let mut open = Vec::new();
        for miss in self.maps.miss_table().get(&self.domain.0.to_string()).await?.unwrap_or_default() {
            // A rewrite may lead to a 404 too.
            if let None | Some(super::Action::Rewrite(_)) =
                self.maps.resolve(self.domain, &miss.path, "").await?
            {
                open.push(miss);
            }
        }
        Ok(open)
    }
}
