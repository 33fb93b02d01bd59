//! Reads the links in use again before they get too old. Together that costs a tenth of what it does
//! when each next visitor has to wait for it.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::{CachedLink, Entry, LinkCache, MAX_AGE, Stamp};
use crate::store::StoreResult;

const INTERVAL: Duration = Duration::from_secs(10);
const DUE_AGE: Duration = Duration::from_secs(40);
/// With no visit between them. That is some seven minutes.
const MAX_IDLE_REFRESHES: u8 = 10;
const LINKS_AT_ONCE: usize = 100;
const PAUSE: Duration = Duration::from_millis(2);

impl LinkCache {
    pub async fn keep_refreshing(&self) -> Infallible {
        loop {
            sleep(INTERVAL).await;
            let is_due = |entry: &Entry| {
                self.is_fresh(entry.stamp, MAX_AGE)
                    && entry.stamp.time.elapsed() >= DUE_AGE
                    && entry.link.idle_refreshes.load(Ordering::Relaxed) < MAX_IDLE_REFRESHES
            };
            let due: Vec<_> =
                self.links.iter().filter(|(_, entry)| is_due(entry)).map(|(_, entry)| entry.link).collect();
            for links in due.chunks(LINKS_AT_ONCE) {
                // Visitors load what is left, each link alone.
                if self.refresh(links).await.is_err() {
                    break;
                }
                sleep(PAUSE).await;
            }
        }
    }

    async fn refresh(&self, links: &[Arc<CachedLink>]) -> StoreResult<()> {
        let stamp = Stamp { time: Instant::now(), epoch: self.epoch.load(Ordering::Relaxed) };
        let found =
            self.store.links(&links.iter().map(|link| link.target.key.clone()).collect::<Vec<_>>()).await?;
        for (old, link) in links.iter().zip(found) {
            let key = &old.target.key;
            let link = link.map(CachedLink::from);
            // One that was forgotten meanwhile may have changed after this read.
            let _loads = self.loads.lock();
            match link {
                _ if !self.links.peek(key).is_some_and(|entry| Arc::ptr_eq(&entry.link, old)) => {}
                Some(link) => {
                    link.idle_refreshes
                        .store(old.idle_refreshes.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
                    _ = self.links.replace(key.clone(), Entry { link: link.into(), stamp }, false);
                }
                None => _ = self.links.remove(key),
            }
        }
        Ok(())
    }
}
