//! A store in memory whose delays and failures a test decides, for races that real servers
//! cannot be made to run on cue.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use waypost::{
    model::{Code, Link, LinkKey},
    store::{
        Change, ChangeFeed, ClickBatch, ClickStore, Collection, FORMAT, FormatStore, LinkRef, LinkStore,
        LinkWrite, Partition, RecordStore, StoreError, StoreResult, Swap, UrlDigest, UrlIndexWrite,
    },
};

#[derive(Default)]
pub struct FakeStore(Mutex<Contents>);

#[derive(Default)]
pub struct Contents {
    pub links: HashMap<LinkKey, Link>,
    /// By collection and key.
    pub records: BTreeMap<(String, String), String>,
    pub changes: Vec<(u64, Change)>,
    pub counter: u64,
    /// The data format. `None` is format 1, as on a new Redis.
    pub format: Option<i64>,
    /// Whether `stop_writes` was called. The fake still accepts writes.
    pub are_writes_stopped: bool,
    pub reads: usize,
    /// The runtime that last read links, through which a test reaches a worker's clock.
    pub last_reader: Option<Handle>,
    /// Every batch that arrived, whether or not its answer did.
    pub batches: Vec<ClickBatch>,
    /// Between doing the work and answering.
    pub delay: Duration,
    pub loses_answers: bool,
    /// With 1, the next swap is applied and its answer is lost.
    pub swaps_until_a_lost_answer: usize,
    /// The link with this code has a lane of its own, which takes no batch.
    pub dead_lane: Option<&'static str>,
}

impl FakeStore {
    pub fn with(links: impl IntoIterator<Item = Link>) -> Arc<Self> {
        let store = Arc::new(Self::default());
        links.into_iter().for_each(|link| store.put(link));
        store
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock()
    }

    pub fn put(&self, link: Link) {
        self.contents().links.insert(link.key.clone(), link);
    }

    async fn answer<T>(&self, work: impl FnOnce(&mut Contents) -> T) -> StoreResult<T> {
        let (answer, delay, is_lost) = {
            let mut contents = self.contents();
            (work(&mut contents), contents.delay, contents.loses_answers)
        };
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        if is_lost { Err(StoreError::timed_out()) } else { Ok(answer) }
    }
}

#[async_trait]
impl LinkStore for FakeStore {
    async fn next_counter(&self, count: u64) -> StoreResult<u64> {
        self.answer(|contents| {
            contents.counter += count;
            contents.counter + 1 - count
        })
        .await
    }

    async fn counter(&self) -> StoreResult<u64> {
        self.answer(|contents| contents.counter).await
    }

    async fn links(&self, keys: &[LinkKey]) -> StoreResult<Vec<Option<Link>>> {
        self.answer(|contents| {
            contents.reads += 1;
            contents.last_reader = Some(Handle::current());
            keys.iter().map(|key| contents.links.get(key).cloned()).collect()
        })
        .await
    }

    async fn put_links(&self, writes: &[LinkWrite]) -> StoreResult<Vec<bool>> {
        let put = |contents: &mut Contents, LinkWrite { link, replacing }: &LinkWrite| {
            let is_expected = contents.links.get(&link.key).map(|old| old.revision) == *replacing;
            contents.links.extend(is_expected.then(|| (link.key.clone(), link.clone())));
            is_expected
        };
        self.answer(|contents| writes.iter().map(|write| put(contents, write)).collect()).await
    }

    async fn remove_links(&self, links: &[LinkRef]) -> StoreResult<()> {
        self.answer(|contents| contents.links.retain(|_, link| !links.contains(&LinkRef::from(&*link)))).await
    }

    async fn scan_links(&self, _: &str) -> StoreResult<(Vec<Link>, Option<String>)> {
        self.answer(|contents| (contents.links.values().cloned().collect(), None)).await
    }

    async fn codes_for_urls(&self, urls: &[UrlDigest]) -> StoreResult<Vec<Option<Code>>> {
        self.answer(|_| vec![None; urls.len()]).await
    }

    async fn put_url_index(&self, shares: &[UrlIndexWrite]) -> StoreResult<Vec<Code>> {
        self.answer(|_| shares.iter().map(|share| share.code.clone()).collect()).await
    }
}

#[async_trait]
impl ClickStore for FakeStore {
    fn partition(&self, link: &LinkRef) -> Partition {
        Partition((self.contents().dead_lane == Some(link.key.code.as_str())).then_some(1))
    }

    async fn add_clicks(&self, batches: &[&ClickBatch]) -> Vec<StoreResult<()>> {
        let add = async |batch: &&ClickBatch| {
            if batch.partition != Partition::default() && self.contents().dead_lane.is_some() {
                return Err(StoreError::timed_out());
            }
            self.answer(|contents| contents.batches.push((*batch).clone())).await
        };
        futures_util::future::join_all(batches.iter().map(add)).await
    }

    async fn take_click(&self, _: &LinkRef, _: u64, _: Timestamp) -> StoreResult<bool> {
        Err(StoreError::new("caps are tested on real stores"))
    }
}

#[async_trait]
impl RecordStore for FakeStore {
    async fn records(&self, collection: &Collection, keys: &[String]) -> StoreResult<Vec<Option<String>>> {
        self.answer(|contents| {
            keys.iter()
                .map(|key| contents.records.get(&(collection.name.clone(), key.clone())).cloned())
                .collect()
        })
        .await
    }

    async fn scan(
        &self,
        collection: &Collection,
        after: &str,
        before: &str,
        limit: u16,
    ) -> StoreResult<Vec<(String, String)>> {
        self.answer(|contents| {
            let found = contents
                .records
                .iter()
                .filter(|((name, key), _)| *name == collection.name && after < &**key && &**key < before);
            found.take(limit.into()).map(|((_, key), value)| (key.clone(), value.clone())).collect()
        })
        .await
    }

    async fn count(&self, collection: &Collection) -> StoreResult<u64> {
        self.answer(|contents| {
            contents.records.keys().filter(|(name, _)| *name == collection.name).count() as u64
        })
        .await
    }

    async fn first_by_prefix(
        &self,
        collection: &Collection,
        prefixes: &[String],
    ) -> StoreResult<Vec<Option<String>>> {
        let mut firsts = Vec::new();
        for prefix in prefixes {
            firsts.push(
                self.scan(collection, prefix, &waypost::store::prefix_end(prefix), 1)
                    .await?
                    .pop()
                    .map(|(_, value)| value),
            );
        }
        Ok(firsts)
    }

    async fn collections(&self) -> StoreResult<Vec<String>> {
        let names = |contents: &mut Contents| {
            contents.records.keys().map(|(name, _)| name.clone()).collect::<Vec<_>>()
        };
        let mut names = self.answer(names).await?;
        names.dedup();
        Ok(names)
    }

    /// Tells the feed nothing, like a writer that dies before its notice.
    async fn swap(&self, collection: &Collection, swaps: &[Swap]) -> StoreResult<Vec<bool>> {
        let swap = |contents: &mut Contents, Swap { key, expected, wanted }: &Swap| {
            let key = (collection.name.clone(), key.clone());
            let found = contents.records.remove(&key);
            let kept = if found == *expected { wanted.clone() } else { found };
            contents.records.extend(kept.clone().map(|value| (key, value)));
            kept == *wanted
        };
        let answer = self.answer(|contents| swaps.iter().map(|one| swap(contents, one)).collect()).await;
        let left = &mut self.contents().swaps_until_a_lost_answer;
        let is_lost = *left == 1;
        *left = left.saturating_sub(1);
        if is_lost { Err(StoreError::timed_out()) } else { answer }
    }
}

#[async_trait]
impl ChangeFeed for FakeStore {
    async fn latest_change(&self) -> StoreResult<u64> {
        self.answer(|contents| contents.changes.last().map_or(0, |(number, _)| *number)).await
    }

    async fn changes_from(&self, first: u64, limit: u16) -> StoreResult<Vec<(u64, Change)>> {
        self.answer(|contents| {
            contents
                .changes
                .iter()
                .filter(|(number, _)| *number >= first)
                .take(limit.into())
                .cloned()
                .collect()
        })
        .await
    }
}

#[async_trait]
impl FormatStore for FakeStore {
    async fn format(&self) -> StoreResult<i64> {
        self.answer(|contents| contents.format.unwrap_or(1)).await
    }

    async fn raise_format(&self) -> StoreResult<()> {
        self.answer(|contents| contents.format = contents.format.max(Some(FORMAT))).await
    }

    fn stop_writes(&self) {
        self.contents().are_writes_stopped = true;
    }
}
