//! A store in memory whose delays and failures a test decides, for races that real servers
//! cannot be made to run on cue.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use waypost::{
    model::{Code, Link, LinkKey},
    store::{Change, ChangeFeed, ClickBatch, ClickStore, LinkStore, StoreError, StoreResult, UrlDigest},
};

#[derive(Default)]
pub struct FakeStore(Mutex<Contents>);

#[derive(Default)]
pub struct Contents {
    pub links: HashMap<LinkKey, Link>,
    pub changes: Vec<(u64, Change)>,
    pub counter: u64,
    pub reads: usize,
    /// Every batch that arrived, whether or not its answer did.
    pub batches: Vec<ClickBatch>,
    /// Between doing the work and answering.
    pub delay: Duration,
    pub loses_answers: bool,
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
    async fn next_counter(&self) -> StoreResult<u64> {
        self.answer(|contents| {
            contents.counter += 1;
            contents.counter
        })
        .await
    }

    async fn link(&self, key: &LinkKey) -> StoreResult<Option<Link>> {
        self.answer(|contents| {
            contents.reads += 1;
            contents.links.get(key).cloned()
        })
        .await
    }

    async fn claim(&self, link: &Link) -> StoreResult<bool> {
        self.answer(|contents| {
            contents.links.entry(link.key.clone()).or_insert_with(|| link.clone()).id == link.id
        })
        .await
    }

    async fn release(&self, link: &Link) -> StoreResult<()> {
        self.answer(|contents| _ = contents.links.remove(&link.key)).await
    }

    async fn shared_code(&self, _: &UrlDigest) -> StoreResult<Option<Code>> {
        self.answer(|_| None).await
    }

    async fn share(&self, _: &UrlDigest, code: &Code, _: Option<&Code>) -> StoreResult<Code> {
        self.answer(|_| code.clone()).await
    }
}

#[async_trait]
impl ClickStore for FakeStore {
    async fn add_clicks(&self, batch: &ClickBatch) -> StoreResult<()> {
        self.answer(|contents| contents.batches.push(batch.clone())).await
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
