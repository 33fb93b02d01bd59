//! Links held in memory, so that a redirect needs no I/O.

mod cached_link;
mod refresh;
mod shared;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

pub use cached_link::CachedLink;
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use quick_cache::{Equivalent, Weighter, sync::Cache};
pub use shared::SharedCache;
use tokio::time::{Instant, timeout_at};

use crate::{
    model::{DomainId, LinkKey},
    store::{DEADLINE, LinkStore, StoreError, StoreResult},
    telemetry::counters,
};

const CAPACITY_BYTES: u64 = 64 * 1024 * 1024;
/// What an entry costs beside its text: its slot in the cache and its allocations.
const ENTRY_BYTES: usize = 300;
const TYPICAL_TEXT_BYTES: usize = 100;
/// Enough for the paths of a large shop, each of which might have been a link.
const MAX_MISSES: usize = 200_000;

/// Mends a notice that the change feed lost. Hits do not renew it.
const MAX_AGE: Duration = Duration::from_secs(60);
/// So short that a new link shows on every node within a second, with no notice.
const MAX_MISS_AGE: Duration = Duration::from_millis(500);
/// How long a reload may hold up visitors who could be given the stale link.
const PATIENCE: Duration = Duration::from_millis(250);

type Loaded = StoreResult<Option<Arc<CachedLink>>>;

pub struct LinkCache {
    store: Arc<dyn LinkStore>,
    /// Between memory and a database.
    pub shared: Option<SharedCache>,
    links: Cache<LinkKey, Entry, ByBytes>,
    /// Apart from the links, so that a scan cannot push those out.
    misses: Cache<LinkKey, Stamp>,
    /// Filling and forgetting both hold this lock, and only a load that is still listed may
    /// fill. So one that began before a change cannot bring the old link back.
    loads: Mutex<HashMap<LinkKey, Load>>,
    /// Rises when everything held becomes stale.
    epoch: AtomicU64,
    loads_begun: AtomicU64,
    /// When a load last failed after a long wait.
    last_hang: Mutex<Option<Instant>>,
}

#[derive(Clone)]
struct Entry {
    link: Arc<CachedLink>,
    stamp: Stamp,
}

/// When a load began.
#[derive(Clone, Copy)]
struct Stamp {
    time: Instant,
    epoch: u64,
}

#[derive(Clone)]
struct Load {
    number: u64,
    stamp: Stamp,
    outcome: Shared<BoxFuture<'static, Loaded>>,
}

impl LinkCache {
    pub fn new(store: Arc<dyn LinkStore>, shared: Option<SharedCache>) -> Self {
        Self { shared, ..Self::with_capacity(store, CAPACITY_BYTES) }
    }

    pub fn with_capacity(store: Arc<dyn LinkStore>, bytes: u64) -> Self {
        let typical_count = bytes as usize / (ENTRY_BYTES + TYPICAL_TEXT_BYTES);
        Self {
            store,
            shared: None,
            last_hang: Mutex::default(),
            links: Cache::with_weighter(typical_count, bytes, ByBytes),
            misses: Cache::new(MAX_MISSES),
            loads: Mutex::default(),
            epoch: AtomicU64::new(0),
            loads_begun: AtomicU64::new(0),
        }
    }

    /// The link with exactly this code, if it can be served without asking the store.
    pub fn warm(&self, domain: DomainId, code: &str) -> Option<Arc<CachedLink>> {
        let entry = self.links.get(&BorrowedKey(domain, code))?;
        entry.link.idle_refreshes.store(0, Ordering::Relaxed);
        self.is_fresh(entry.stamp, MAX_AGE).then_some(entry.link)
    }

    /// Asks the store unless memory is fresh. A stale link stands in when the store is slow or away.
    pub async fn get(self: &Arc<Self>, key: &LinkKey, deadline: Instant) -> Loaded {
        match self.links.get(key) {
            Some(entry) if self.is_fresh(entry.stamp, MAX_AGE) => {
                counters::MEMORY_HITS.add(1);
                Ok(Some(entry.link))
            }
            Some(stale) => {
                let load = self.load(key);
                if self.is_hanging() {
                    return Ok(Some(stale.link));
                }
                match timeout_at(load.stamp.time + PATIENCE, load.outcome).await {
                    Ok(Ok(link)) => Ok(link),
                    Ok(Err(_)) | Err(_) => Ok(Some(stale.link)),
                }
            }
            None if self.misses.get(key).is_some_and(|stamp| self.is_fresh(stamp, MAX_MISS_AGE)) => Ok(None),
            None => {
                timeout_at(deadline, self.load(key).outcome).await.map_err(|_| StoreError::timed_out())?
            }
        }
    }

    /// For a custom domain only, whose new links the change feed announces.
    pub fn is_known_missing(&self, domain: DomainId, code: &str) -> bool {
        self.misses.get(&BorrowedKey(domain, code)).is_some_and(|stamp| self.is_fresh(stamp, MAX_AGE))
    }

    /// Like [`Self::get`], for a custom domain. An old miss is not worth holding up a shop's page for.
    pub async fn get_on_custom_domain(self: &Arc<Self>, key: &LinkKey, deadline: Instant) -> Loaded {
        match self.misses.get(key) {
            Some(stamp) if self.is_fresh(stamp, MAX_AGE) => Ok(None),
            Some(_) => self.get(key, deadline.min(self.load(key).stamp.time + PATIENCE)).await,
            None => self.get(key, deadline).await,
        }
    }

    /// Whether the store's last word on this key, however old, was that there is no such link.
    pub fn was_missing(&self, key: &LinkKey) -> bool {
        self.misses.contains_key(key)
    }

    /// How long a look-up may take where there is an origin to fall back on. While the store hangs, that is brief.
    pub fn patience(&self) -> Duration {
        if self.is_hanging() { PATIENCE } else { DEADLINE }
    }

    fn is_hanging(&self) -> bool {
        self.last_hang.lock().is_some_and(|time| time.elapsed() < 2 * DEADLINE)
    }

    /// For a link that this node has written.
    pub fn invalidate(&self, key: &LinkKey) {
        self.shared.iter().for_each(|shared| shared.note_own_write(key));
        self.invalidate_from_feed(key);
    }

    pub fn invalidate_from_feed(&self, key: &LinkKey) {
        let mut loads = self.loads.lock();
        loads.remove(key);
        self.links.remove(key);
        self.misses.remove(key);
    }

    /// The links are kept, to be served if the store does not answer.
    pub fn mark_all_stale(&self) {
        let mut loads = self.loads.lock();
        loads.clear();
        self.epoch.fetch_add(1, Ordering::Relaxed);
        // It was the store that said so.
        *self.last_hang.lock() = None;
    }

    fn is_fresh(&self, stamp: Stamp, max_age: Duration) -> bool {
        stamp.epoch == self.epoch.load(Ordering::Relaxed) && stamp.time.elapsed() < max_age
    }

    /// Joins the load of this key, or begins one. It runs as a task, so it ends and is
    /// taken off the list even if every visitor leaves.
    fn load(self: &Arc<Self>, key: &LinkKey) -> Load {
        let mut loads = self.loads.lock();
        let load = loads.entry(key.clone()).or_insert_with(|| {
            counters::MEMORY_MISSES.add(1);
            let number = self.loads_begun.fetch_add(1, Ordering::Relaxed);
            let task = tokio::spawn(Arc::clone(self).fill(key.clone(), number));
            Load {
                number,
                stamp: Stamp { time: Instant::now(), epoch: self.epoch.load(Ordering::Relaxed) },
                outcome: task.map(|joined| joined.map_err(StoreError::new)?).boxed().shared(),
            }
        });
        load.clone()
    }

    async fn fill(self: Arc<Self>, key: LinkKey, number: u64) -> Loaded {
        let start = Instant::now();
        let loaded = match &self.shared {
            Some(shared) => shared.link(&key, &*self.store).await,
            None => self.store.link(&key).await,
        };
        let loaded = loaded.map(|link| link.map(|link| Arc::new(CachedLink::from(link))));
        if loaded.is_err() && start.elapsed() > PATIENCE {
            *self.last_hang.lock() = Some(Instant::now());
        }
        let mut loads = self.loads.lock();
        if let Some(stamp) = loads.get(&key).filter(|load| load.number == number).map(|load| load.stamp) {
            loads.remove(&key);
            match &loaded {
                Ok(Some(link)) => {
                    self.misses.remove(&key);
                    self.links.insert(key, Entry { link: Arc::clone(link), stamp });
                }
                Ok(None) => {
                    self.links.remove(&key);
                    self.misses.insert(key, stamp);
                }
                Err(_) => {}
            }
        }
        loaded
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<LinkKey, Entry> for ByBytes {
    fn weight(&self, _: &LinkKey, entry: &Entry) -> u64 {
        (ENTRY_BYTES + entry.link.extra_bytes()) as u64
    }
}

/// Hashes like a [`LinkKey`], without the allocation.
#[derive(Hash)]
struct BorrowedKey<'a>(DomainId, &'a str);

impl Equivalent<LinkKey> for BorrowedKey<'_> {
    fn equivalent(&self, key: &LinkKey) -> bool {
        self.0 == key.domain && self.1 == key.code.as_str()
    }
}
