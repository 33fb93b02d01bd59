//! Reads, writes and caches the heads and pages of maps.

use std::{collections::HashSet, sync::Arc};

use foldhash::HashMap;
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use parking_lot::RwLock;
use quick_cache::{Weighter, sync::Cache};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::item::Item;
use crate::{
    model::DomainId,
    store::{
        Store, StoreError, StoreResult, Table,
        collections::{self, MAP},
    },
};

pub(super) const HEAD_KEY: &str = "head";
const CACHE_BYTES: u64 = 96 << 20;
/// The memory that a full page takes. A change of one entity rewrites a few pages and the head, so
/// neither a page nor the list of pages may be large.
pub(super) const PAGE_BYTES: usize = 64 << 10;
/// The number of pages or heads that are read or written together.
pub(super) const BATCH_SIZE: usize = 32;
/// This is longer than any writer takes between writing its first page and swapping the head.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// The high 32 bits are the Unix time at which the page was written, and the low 32 bits are random.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct PageId(u64);

impl PageId {
    /// Consecutive ids for the pages of one change.
    pub fn sequence(now: Timestamp) -> impl Iterator<Item = Self> {
        let first = Self::lowest_at(now).0 | u64::from(rand::random::<u32>());
        (first..).map(Self)
    }

    fn lowest_at(time: Timestamp) -> Self {
        Self(time.as_second().cast_unsigned() << 32)
    }

    pub fn key(&self) -> String {
        self.0.to_string()
    }
}

/// Items with their keys, sorted by key.
pub(super) type Page = Vec<(Box<str>, Item)>;

/// A record whose content is not needed, and so is not parsed.
type RawRecord = Box<serde_json::value::RawValue>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub entities: u64,
    pub redirects: u64,
}

impl Size {
    pub fn total(self) -> u64 {
        self.entities + self.redirects
    }
}

/// One version of a map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head {
    /// The pages in key order. Each has a lower bound for its keys, which is above the previous page's keys.
    pub pages: Vec<(Box<str>, PageId)>,
    pub entities: u64,
    pub redirects: u64,
    /// How many of the redirects are wildcards.
    pub wildcards: u64,
    /// A slow change that lost a race locks the map until this time, so that its retry can succeed.
    #[serde(rename = "held_until")]
    pub locked_until: Option<Timestamp>,
}

impl Head {
    /// The index of the page that has this key, or that would get it.
    pub fn page_index(&self, key: &str) -> usize {
        self.pages.partition_point(|(lower_bound, _)| **lower_bound <= *key).saturating_sub(1)
    }

    pub fn size(&self) -> Size {
        Size { entities: self.entities, redirects: self.redirects }
    }
}

struct CachedHead {
    head: Arc<Head>,
    read_started_at: Instant,
}

pub(super) struct Pages {
    store: Arc<dyn Store>,
    /// The heads of the maps that this node has used.
    heads: RwLock<HashMap<DomainId, CachedHead>>,
    cache: Cache<(DomainId, PageId), Arc<Page>, PageWeigher>,
}

/// The domain whose map this collection stores. Any other collection gives `None`.
pub(super) fn domain_of(collection: &str) -> Option<DomainId> {
    let (kind, owner_id) = collections::identify(collection)?;
    owner_id.filter(|_| *kind == MAP).map(DomainId)
}

impl Pages {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let cache = Cache::with_weighter(CACHE_BYTES as usize / PAGE_BYTES, CACHE_BYTES, PageWeigher);
        Self { store, heads: RwLock::default(), cache }
    }

    /// The head is in the same collection as the pages, so that on a Redis Cluster they fail over together.
    fn head_table(&self, domain: DomainId) -> Table<'_, Head> {
        Table::new(&*self.store, MAP.of_domain(domain))
    }

    /// A page never changes, so writing one sends no invalidation.
    fn page_table<T: Serialize + serde::de::DeserializeOwned>(&self, domain: DomainId) -> Table<'_, T> {
        Table::new(&*self.store, MAP.of_domain(domain).unannounced())
    }

    pub fn cached_head(&self, domain: DomainId) -> Option<Arc<Head>> {
        self.heads.read().get(&domain).map(|cached| Arc::clone(&cached.head))
    }

    /// Reads the head from the store, and caches it.
    pub async fn reload_head(&self, domain: DomainId) -> StoreResult<Arc<Head>> {
        let read_started_at = Instant::now();
        let stored = self.head_table(domain).get(HEAD_KEY).await?.unwrap_or_default();
        // The resolve cache compares heads by address, so an unchanged head keeps its `Arc`.
        let head = match self.cached_head(domain) {
            Some(cached) if *cached == stored => cached,
            _ => Arc::new(stored),
        };
        let mut heads = self.heads.write();
        // A slow read must not overwrite the result of a read that started later.
        if heads.get(&domain).is_none_or(|cached| cached.read_started_at <= read_started_at) {
            heads.insert(domain, CachedHead { head: Arc::clone(&head), read_started_at });
        }
        Ok(head)
    }

    /// Tries every head even if some fail, and returns the first error.
    pub async fn reload_cached_heads(&self) -> StoreResult<()> {
        let domains: Vec<_> = self.heads.read().keys().copied().collect();
        let mut first_error = None;
        for batch in domains.chunks(BATCH_SIZE) {
            let results = join_all(batch.iter().map(|domain| self.reload_head(*domain))).await;
            first_error = first_error.or(results.into_iter().find_map(Result::err));
        }
        first_error.map_or(Ok(()), Err)
    }

    pub fn cached_page(&self, domain: DomainId, id: PageId) -> Option<Arc<Page>> {
        self.cache.get(&(domain, id))
    }

    /// Loads a page into the cache. Concurrent calls for the same page read it only once. The result is
    /// `None` if a later change has removed the page.
    pub async fn load_page(&self, domain: DomainId, id: PageId) -> StoreResult<Option<Arc<Page>>> {
        // The cache keeps any `Ok`, so a missing page passes through it as `Err(None)`.
        let load = async {
            let page = self.page_table(domain).get(&id.key()).await.map_err(Some)?;
            page.map(Arc::new).ok_or(None)
        };
        match self.cache.get_or_insert_async(&(domain, id), load).await {
            Ok(page) => Ok(Some(page)),
            Err(None) => Ok(None),
            Err(Some(error)) => Err(error),
        }
    }

    /// Bypasses the cache, because a whole map would evict everything else. Missing pages are left out.
    pub async fn load_uncached(
        &self,
        domain: DomainId,
        ids: &[PageId],
    ) -> StoreResult<HashMap<PageId, Arc<Page>>> {
        let mut pages = HashMap::default();
        for batch in ids.chunks(BATCH_SIZE) {
            let keys: Vec<_> = batch.iter().map(PageId::key).collect();
            let found = self.page_table(domain).get_many(&keys).await?;
            pages.extend(batch.iter().zip(found).filter_map(|(id, page)| Some((*id, Arc::new(page?)))));
        }
        Ok(pages)
    }

    pub async fn insert(&self, domain: DomainId, pages: Vec<(PageId, Page)>) -> StoreResult<()> {
        let mut inserts = pages.into_iter().map(|(id, page)| (id.key(), None, Some(page))).peekable();
        while inserts.peek().is_some() {
            if self.page_table(domain).swap(inserts.by_ref().take(BATCH_SIZE)).await?.contains(&false) {
                return Err(StoreError::new("two changes of a URL map chose the same page id"));
            }
        }
        Ok(())
    }

    /// Returns false if another writer has replaced `old` in the meantime.
    pub async fn swap_head(&self, domain: DomainId, old: &Head, new: Head) -> StoreResult<bool> {
        let table = self.head_table(domain);
        // An empty map has no head record.
        let wanted = Some(new).filter(|head| *head != Head::default());
        if *old == Head::default()
            && table.swap([(HEAD_KEY.to_owned(), None, wanted.clone())]).await? == [true]
        {
            return Ok(true);
        }
        // An empty map also reaches this code if it has a head record. A later release may keep one for its
        // own fields.
        Ok(table.swap([(HEAD_KEY.to_owned(), Some(old.clone()), wanted)]).await? == [true])
    }

    /// Removes those of these pages that the current head does not list. No later head can list them.
    pub async fn remove_unlisted(&self, domain: DomainId, ids: &[PageId]) -> StoreResult<()> {
        let listed: HashSet<_> = self.reload_head(domain).await?.pages.iter().map(|(_, id)| *id).collect();
        let unlisted: Vec<_> = ids.iter().copied().filter(|id| !listed.contains(id)).collect();
        for batch in unlisted.chunks(BATCH_SIZE) {
            for id in batch {
                self.cache.remove(&(domain, *id));
            }
            let keys: Vec<_> = batch.iter().map(PageId::key).collect();
            self.page_table::<RawRecord>(domain).update_many(&keys, |_, _| None).await?;
        }
        Ok(())
    }

    /// Removes the unlisted pages that are too old to belong to a change that is still running.
    pub async fn remove_abandoned(&self, domain: DomainId, now: Timestamp) -> StoreResult<()> {
        let listed_pages = self.reload_head(domain).await?.pages.len() as u64;
        let head_records = u64::from(listed_pages > 0);
        if self.page_table::<RawRecord>(domain).count().await? <= listed_pages + head_records {
            return Ok(());
        }
        let first_recent_id = PageId::lowest_at(now - ABANDONED_AFTER);
        let mut old_ids = self.stored_ids(domain).await?;
        old_ids.retain(|id| id.0 < first_recent_id.0);
        self.remove_unlisted(domain, &old_ids).await
    }

    pub async fn purge(&self, domain: DomainId) -> StoreResult<()> {
        self.head_table(domain).remove(HEAD_KEY).await?;
        self.remove_unlisted(domain, &self.stored_ids(domain).await?).await
    }

    async fn stored_ids(&self, domain: DomainId) -> StoreResult<Vec<PageId>> {
        let mut ids = Vec::new();
        let mut after = String::new();
        loop {
            let records = self.page_table::<RawRecord>(domain).page("", &after, BATCH_SIZE as u16).await?;
            ids.extend(records.iter().filter_map(|(key, _)| key.parse().ok().map(PageId)));
            match records.into_iter().next_back() {
                Some((last_key, _)) => after = last_key,
                None => return Ok(ids),
            }
        }
    }
}

#[derive(Clone)]
struct PageWeigher;

impl Weighter<(DomainId, PageId), Arc<Page>> for PageWeigher {
    fn weight(&self, _: &(DomainId, PageId), page: &Arc<Page>) -> u64 {
        page.iter().map(|(key, item)| item.memory_bytes(key) as u64).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_keeps_its_stored_form() {
        let stored = r#"{"pages":[["ehat",7]],"entities":1,"redirects":2,"wildcards":0,"held_until":"2024-03-25T20:00:00Z"}"#;
        let head: Head = serde_json::from_str(stored).unwrap();
        assert!(head.locked_until.is_some());
        assert_eq!(serde_json::to_string(&head).unwrap(), stored);
    }
}
