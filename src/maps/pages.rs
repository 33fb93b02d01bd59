//! A map's head and pages, in the store and in memory.

use std::{collections::HashSet, sync::Arc};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use parking_lot::RwLock;
use quick_cache::{Weighter, sync::Cache};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Size, item::Item};
use crate::{
    model::DomainId,
    store::{
        Store, StoreError, StoreResult, Table,
        collections::{self, MAP},
    },
};

pub(super) const HEAD: &str = "head";
const CACHE_BYTES: u64 = 96 << 20;
/// In memory. A change of one entity rewrites a few pages and the head, so neither may be large.
pub(super) const PAGE_BYTES: usize = 64 << 10;
pub(super) const PAGES_AT_ONCE: usize = 32;
/// Longer than any writer takes between its first page and its head.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// The second in which it was written, and then a random part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct PageId(u64);

impl PageId {
    /// For the pages of one change.
    pub fn series(now: Timestamp) -> impl Iterator<Item = Self> {
        (now.as_second().cast_unsigned() << 32 | u64::from(rand::random::<u32>())..).map(Self)
    }

    pub fn key(&self) -> String {
        self.0.to_string()
    }
}

pub(super) type Page = Vec<(Box<str>, Item)>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head {
    /// Each page, with a key that is at most its first and past the last of the one before.
    pub pages: Vec<(Box<str>, PageId)>,
    pub entities: u64,
    pub redirects: u64,
    pub wildcards: u64,
    /// Until then, other writers wait for a long change that they had overtaken.
    pub held_until: Option<Timestamp>,
}

impl Head {
    /// Of the page that has this key, or would get it.
    pub fn place_of(&self, key: &str) -> usize {
        self.pages.partition_point(|(first, _)| **first <= *key).saturating_sub(1)
    }

    pub fn size(&self) -> Size {
        Size { entities: self.entities, redirects: self.redirects }
    }
}

pub(super) struct Pages {
    store: Arc<dyn Store>,
    /// Of the domains that were asked for, each with when its read began.
    heads: RwLock<HashMap<DomainId, (Instant, Arc<Head>)>>,
    cache: Cache<(DomainId, PageId), Arc<Page>, ByBytes>,
}

pub(super) fn domain_of(collection: &str) -> Option<DomainId> {
    collections::identify(collection).filter(|(kind, _)| **kind == MAP)?.1.map(DomainId)
}

impl Pages {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let cache = Cache::with_weighter(CACHE_BYTES as usize / PAGE_BYTES, CACHE_BYTES, ByBytes);
        Self { store, heads: RwLock::default(), cache }
    }

    /// The same collection as the pages, so that on Cluster they fail over together.
    fn head_table(&self, domain: DomainId) -> Table<'_, Head> {
        Table::new(&*self.store, MAP.of_domain(domain))
    }

    fn table<T: Serialize + serde::de::DeserializeOwned>(&self, domain: DomainId) -> Table<'_, T> {
        Table::new(&*self.store, MAP.of_domain(domain).unannounced())
    }

    pub fn held_head(&self, domain: DomainId) -> Option<Arc<Head>> {
        self.heads.read().get(&domain).map(|(_, head)| Arc::clone(head))
    }

    pub async fn reload(&self, domain: DomainId) -> StoreResult<Arc<Head>> {
        let start = Instant::now();
        let head = self.head_table(domain).get(HEAD).await?.unwrap_or_default();
        // What was resolved on the held one stays good.
        let head = self.held_head(domain).filter(|held| **held == head).unwrap_or_else(|| head.into());
        let mut heads = self.heads.write();
        // A read that began earlier must not overtake.
        if heads.get(&domain).is_none_or(|(other, _)| *other <= start) {
            heads.insert(domain, (start, Arc::clone(&head)));
        }
        Ok(head)
    }

    /// Also for a head that is not held: a first read of it may be under way, and be too old.
    pub async fn follow(&self, collection: &str) -> StoreResult<()> {
        match domain_of(collection) {
            Some(domain) => self.reload(domain).await.map(drop),
            None => Ok(()),
        }
    }

    pub async fn reload_all(&self) -> StoreResult<()> {
        let domains: Vec<_> = self.heads.read().keys().copied().collect();
        let mut outcome = Ok(());
        for domains in domains.chunks(PAGES_AT_ONCE) {
            let reloads = futures_util::future::join_all(domains.iter().map(|domain| self.reload(*domain)));
            outcome = reloads.await.into_iter().fold(outcome, |outcome, next| outcome.and(next.map(drop)));
        }
        outcome
    }

    pub fn held_page(&self, domain: DomainId, id: PageId) -> Option<Arc<Page>> {
        self.cache.get(&(domain, id))
    }

    /// Many visitors of one cold page make one load. `None` if a later change has removed it.
    pub async fn page(&self, domain: DomainId, id: PageId) -> StoreResult<Option<Arc<Page>>> {
        let load = async { self.table(domain).get(&id.key()).await.map_err(Some)?.map(Arc::new).ok_or(None) };
        match self.cache.get_or_insert_async(&(domain, id), load).await {
            Ok(page) => Ok(Some(page)),
            Err(error) => error.map_or(Ok(None), Err),
        }
    }

    /// Past the cache, which a whole map would flush. Those that are gone are left out.
    pub async fn many(&self, domain: DomainId, ids: &[PageId]) -> StoreResult<HashMap<PageId, Arc<Page>>> {
        let mut pages = HashMap::default();
        for ids in ids.chunks(PAGES_AT_ONCE) {
            let found = self.table(domain).get_many(&ids.iter().map(PageId::key).collect::<Vec<_>>()).await?;
            pages.extend(ids.iter().zip(found).filter_map(|(id, page)| Some((*id, Arc::new(page?)))));
        }
        Ok(pages)
    }

    pub async fn write(&self, domain: DomainId, pages: Vec<(PageId, Page)>) -> StoreResult<()> {
        let mut pages = pages.into_iter().map(|(id, page)| (id.key(), None, Some(page))).peekable();
        while pages.peek().is_some() {
            if self.table(domain).swap(pages.by_ref().take(PAGES_AT_ONCE)).await?.contains(&false) {
                return Err(StoreError::new("two changes of a URL map drew the same page number"));
            }
        }
        Ok(())
    }

    /// False if another writer came first.
    pub async fn swap_head(&self, domain: DomainId, old: &Head, new: Head) -> StoreResult<bool> {
        let stored = |head: Head| Some(head).filter(|head| *head != Head::default());
        Ok(self.head_table(domain).swap([(HEAD.to_owned(), stored(old.clone()), stored(new))]).await?
            == [true])
    }

    /// Removes those of these pages that the head does not list now. No later head can list them.
    pub async fn drop_unlisted(&self, domain: DomainId, ids: &[PageId]) -> StoreResult<()> {
        let listed: HashSet<_> = self.reload(domain).await?.pages.iter().map(|(_, id)| *id).collect();
        let unlisted: Vec<_> = ids.iter().filter(|id| !listed.contains(id)).collect();
        for ids in unlisted.chunks(PAGES_AT_ONCE) {
            ids.iter().for_each(|id| _ = self.cache.remove(&(domain, **id)));
            let keys: Vec<_> = ids.iter().map(|id| id.key()).collect();
            self.table::<Unread>(domain).update_many(&keys, |_, _| None).await?;
        }
        Ok(())
    }

    pub async fn sweep(&self, domain: DomainId, now: Timestamp) -> StoreResult<()> {
        let listed = self.reload(domain).await?.pages.len() as u64;
        if self.table::<Unread>(domain).count().await? <= listed + u64::from(listed > 0) {
            return Ok(());
        }
        let limit = (now - ABANDONED_AFTER).as_second().cast_unsigned() << 32;
        let mut old = self.stored_ids(domain).await?;
        old.retain(|id| id.0 < limit);
        self.drop_unlisted(domain, &old).await
    }

    pub async fn purge(&self, domain: DomainId) -> StoreResult<()> {
        self.head_table(domain).remove(HEAD).await?;
        self.drop_unlisted(domain, &self.stored_ids(domain).await?).await
    }

    async fn stored_ids(&self, domain: DomainId) -> StoreResult<Vec<PageId>> {
        let mut ids = Vec::new();
        let mut after = String::new();
        loop {
            let records = self.table::<Unread>(domain).page("", &after, PAGES_AT_ONCE as u16).await?;
            ids.extend(records.iter().filter_map(|(key, _)| key.parse().ok().map(PageId)));
            match records.into_iter().next_back() {
                Some((last, _)) => after = last,
                None => return Ok(ids),
            }
        }
    }
}

type Unread = Box<serde_json::value::RawValue>;

#[derive(Clone)]
struct ByBytes;

impl Weighter<(DomainId, PageId), Arc<Page>> for ByBytes {
    fn weight(&self, _: &(DomainId, PageId), page: &Arc<Page>) -> u64 {
        page.iter().map(|(key, item)| item.bytes(key) as u64).sum()
    }
}
