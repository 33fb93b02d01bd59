//! Reads one version of a map, together with any changes that are not committed yet.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use foldhash::HashMap;

use super::{
    Maps,
    item::{Item, Redirect},
    pages::{Head, Page, PageId},
};
use crate::{
    error::Error,
    model::DomainId,
    store::{StoreError, StoreResult},
};

/// Why reading or changing a map stopped.
#[derive(Debug, thiserror::Error)]
pub enum MapError {
    /// A later change has removed a page, so the work must start again on the new head. A view that may
    /// only use the cache also gives this error for a page that is not cached.
    #[error("a page of a URL map is missing")]
    PageMissing,
    /// An error that is passed on to the caller.
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<StoreError> for MapError {
    fn from(error: StoreError) -> Self {
        Self::Other(error.into())
    }
}

/// Where a view may get its pages from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PageSource {
    /// No call on the view ever waits.
    CacheOnly,
    CacheOrStore,
}

/// Which version of a map to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    /// The head that this node has cached, which may be a moment behind the store.
    Cached,
    /// The head that the store has now.
    Latest,
}

pub(super) struct View<'a> {
    maps: &'a Maps,
    domain: DomainId,
    pub head: Arc<Head>,
    page_source: PageSource,
    /// Pages that stay in memory for as long as the view does.
    pinned_pages: HashMap<PageId, Arc<Page>>,
    /// The uncommitted changes, which hide the stored items with the same keys. `None` removes an item.
    pub changes: BTreeMap<Box<str>, Option<Item>>,
}

impl<'a> View<'a> {
    pub fn new(maps: &'a Maps, domain: DomainId, head: Arc<Head>, page_source: PageSource) -> Self {
        Self { maps, domain, head, page_source, pinned_pages: HashMap::default(), changes: BTreeMap::new() }
    }

    /// The path and query of a `Location`, or `None` if it leads away from this domain.
    pub fn local_url<'b>(&self, location: &'b [u8]) -> Option<&'b str> {
        let location = str::from_utf8(location).ok()?;
        if location.starts_with('/') {
            return Some(location);
        }
        let (_, without_scheme) = location.split_once("://")?;
        let (host, path) = without_scheme.split_at(without_scheme.find('/')?);
        (self.maps.tenants.directory().tenant(host)?.claim.domain == self.domain).then_some(path)
    }

    /// Loads every page in a few large reads, for work that touches much of the map.
    pub async fn pin_all_pages(&mut self) -> StoreResult<()> {
        let ids: Vec<_> = self.head.pages.iter().map(|(_, id)| *id).collect();
        self.pinned_pages = self.maps.pages.load_uncached(self.domain, &ids).await?;
        Ok(())
    }

    /// The stored page at this index in the head, or `None` if the index is past the last page.
    pub async fn page(&self, index: usize) -> Result<Option<Arc<Page>>, MapError> {
        let Some((_, id)) = self.head.pages.get(index) else {
            return Ok(None);
        };
        match self.pinned_pages.get(id).cloned().or_else(|| self.maps.pages.cached_page(self.domain, *id)) {
            Some(page) => Ok(Some(page)),
            None if self.page_source == PageSource::CacheOnly => Err(MapError::PageMissing),
            // The load is boxed, so that the futures of look-ups in the cache stay small.
            None => match Box::pin(self.maps.pages.load_page(self.domain, *id)).await? {
                Some(page) => Ok(Some(page)),
                None => Err(MapError::PageMissing),
            },
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Item>, MapError> {
        if let Some(changed) = self.changes.get(key) {
            return Ok(changed.clone());
        }
        let Some(page) = self.page(self.head.page_index(key)).await? else {
            return Ok(None);
        };
        let index = page.binary_search_by(|(other_key, _)| (**other_key).cmp(key)).ok();
        Ok(index.map(|index| page[index].1.clone()))
    }

    pub async fn get_redirect(&self, key: &str) -> Result<Option<Arc<Redirect>>, MapError> {
        Ok(match self.get(key).await? {
            Some(Item::Redirect(redirect)) => Some(redirect),
            _ => None,
        })
    }

    /// The first item whose key starts with `prefix` and comes after `after`.
    pub async fn next_item(&self, prefix: &str, after: &str) -> Result<Option<(Box<str>, Item)>, MapError> {
        let start = if after < prefix { Bound::Included(prefix) } else { Bound::Excluded(after) };
        let first_uncommitted = self
            .changes
            .range::<str, _>((start, Bound::Unbounded))
            .take_while(|(key, _)| key.starts_with(prefix))
            .find_map(|(key, item)| Some((key, item.as_ref()?)));

        // A stored item is the answer only if it sorts before that uncommitted one.
        let is_in_range =
            |key: &str| key.starts_with(prefix) && first_uncommitted.is_none_or(|(end, _)| key < &**end);
        let mut index = self.head.page_index(after.max(prefix));
        while let Some(page) = self.page(index).await? {
            let skipped = page.partition_point(|(key, _)| **key < *prefix || **key <= *after);
            let stored = page[skipped..]
                .iter()
                .take_while(|(key, _)| is_in_range(key))
                .find(|(key, _)| !self.changes.contains_key(key));
            if stored.is_some() {
                return Ok(stored.cloned());
            }
            index += 1;
            if self.head.pages.get(index).is_none_or(|(lower_bound, _)| !is_in_range(lower_bound)) {
                break;
            }
        }
        Ok(first_uncommitted.map(|(key, item)| (key.clone(), item.clone())))
    }
}

impl Maps {
    /// Runs `work` on a view of the map. If a writer removes a page meanwhile, it runs again on the new head.
    pub(super) async fn read<T>(
        &self,
        domain: DomainId,
        version: Version,
        work: impl AsyncFn(&View) -> Result<T, MapError>,
    ) -> Result<T, Error> {
        let mut head = match self.pages.cached_head(domain) {
            Some(head) if version == Version::Cached => head,
            _ => self.pages.reload_head(domain).await?,
        };
        loop {
            match work(&View::new(self, domain, Arc::clone(&head), PageSource::CacheOrStore)).await {
                Ok(value) => return Ok(value),
                Err(MapError::Other(error)) => return Err(error),
                Err(MapError::PageMissing) => head = self.newer_head(domain, &head).await?,
            }
        }
    }

    /// Reloads the head after a page of `old` was found missing. Only a newer head explains a missing
    /// page, so an unchanged head means that the map is damaged.
    pub(super) async fn newer_head(&self, domain: DomainId, old: &Head) -> StoreResult<Arc<Head>> {
        let head = self.pages.reload_head(domain).await?;
        if *head == *old {
            return Err(StoreError::new(MapError::PageMissing));
        }
        Ok(head)
    }
}
