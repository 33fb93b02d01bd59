//! Reading a map as one head has it, with the changes of a draft on top.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use foldhash::HashMap;

use super::{
    Maps,
    item::Item,
    pages::{Head, Page, PageId},
};
use crate::{
    error::Error,
    model::DomainId,
    store::{StoreError, StoreResult},
};

/// Why work on a view stopped.
#[derive(Debug, thiserror::Error)]
pub enum MapError {
    /// A page is not in memory and may not be loaded, or a later change has removed it.
    #[error("a page of a URL map is missing")]
    NoPage,
    #[error(transparent)]
    Refused(#[from] Error),
}

impl From<StoreError> for MapError {
    fn from(error: StoreError) -> Self {
        Self::Refused(error.into())
    }
}

pub(super) struct View<'a> {
    maps: &'a Maps,
    domain: DomainId,
    pub head: Arc<Head>,
    /// If not, no call on it ever waits.
    may_load: bool,
    /// Pages that are kept for the view's life.
    pinned: HashMap<PageId, Arc<Page>>,
    /// `None` removes an item.
    pub changes: BTreeMap<Box<str>, Option<Item>>,
}

impl<'a> View<'a> {
    pub fn new(maps: &'a Maps, domain: DomainId, head: Arc<Head>, may_load: bool) -> Self {
        Self { maps, domain, head, may_load, pinned: HashMap::default(), changes: BTreeMap::new() }
    }

    /// The path and query of a `Location` that leads back to this domain.
    pub fn local<'b>(&self, location: &'b [u8]) -> Option<&'b str> {
        let location = str::from_utf8(location).ok()?;
        if location.starts_with('/') {
            return Some(location);
        }
        let rest = location.split_once("://")?.1;
        let (host, path) = rest.split_at(rest.find('/')?);
        (self.maps.tenants.directory().tenant(host)?.claim.domain == self.domain).then_some(path)
    }

    /// For work that touches much of the map.
    pub async fn pin_all(&mut self) -> StoreResult<()> {
        let ids: Vec<_> = self.head.pages.iter().map(|(_, id)| *id).collect();
        self.pinned = self.maps.pages.many(self.domain, &ids).await?;
        Ok(())
    }

    /// `None` past the last.
    pub async fn page(&self, place: usize) -> Result<Option<Arc<Page>>, MapError> {
        let Some((_, id)) = self.head.pages.get(place) else {
            return Ok(None);
        };
        match self.pinned.get(id).cloned().or_else(|| self.maps.pages.held_page(self.domain, *id)) {
            Some(page) => Ok(Some(page)),
            // Boxed, so that the futures of warm look-ups stay small.
            None if self.may_load => {
                Box::pin(self.maps.pages.page(self.domain, *id)).await?.map(Some).ok_or(MapError::NoPage)
            }
            None => Err(MapError::NoPage),
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Item>, MapError> {
        if let Some(changed) = self.changes.get(key) {
            return Ok(changed.clone());
        }
        let page = self.page(self.head.place_of(key)).await?;
        Ok(page.and_then(|page| {
            page.binary_search_by(|(other, _)| (**other).cmp(key)).ok().map(|at| page[at].1.clone())
        }))
    }

    /// The first item past `after` whose key starts with `prefix`.
    pub async fn next(&self, prefix: &str, after: &str) -> Result<Option<(Box<str>, Item)>, MapError> {
        let start = if after < prefix { Bound::Included(prefix) } else { Bound::Excluded(after) };
        let mut added = self
            .changes
            .range::<str, _>((start, Bound::Unbounded))
            .take_while(|(key, _)| key.starts_with(prefix));
        let added = added.find_map(|(key, item)| Some((key, item.as_ref()?)));

        let mut place = self.head.place_of(after.max(prefix));
        let mut stored = None;
        while let Some(page) = self.page(place).await? {
            let rest = &page[page.partition_point(|(key, _)| **key < *prefix || **key <= *after)..];
            let is_wanted =
                |key: &str| key.starts_with(prefix) && added.is_none_or(|(first, _)| key < &**first);
            stored = rest
                .iter()
                .take_while(|(key, _)| is_wanted(key))
                .find(|(key, _)| !self.changes.contains_key(key))
                .cloned();
            place += 1;
            if stored.is_some() || self.head.pages.get(place).is_none_or(|(first, _)| !is_wanted(first)) {
                break;
            }
        }
        Ok(stored.or_else(|| added.map(|(key, item)| (key.clone(), item.clone()))))
    }
}

impl Maps {
    /// Does the work on the head in memory, or with `is_current` on the store's, and again if that is outdated.
    pub(super) async fn read<T>(
        &self,
        domain: DomainId,
        is_current: bool,
        work: impl AsyncFn(&View) -> Result<T, MapError>,
    ) -> Result<T, Error> {
        let mut head = match self.pages.held_head(domain).filter(|_| !is_current) {
            Some(head) => head,
            None => self.pages.reload(domain).await?,
        };
        loop {
            match work(&View::new(self, domain, Arc::clone(&head), true)).await {
                Ok(value) => return Ok(value),
                Err(MapError::Refused(error)) => return Err(error),
                Err(MapError::NoPage) => head = self.head_after(domain, &head).await?,
            }
        }
    }

    /// For when a page of `old` is gone, which only a later head explains.
    pub(super) async fn head_after(&self, domain: DomainId, old: &Head) -> StoreResult<Arc<Head>> {
        Some(self.pages.reload(domain).await?)
            .filter(|head| **head != *old)
            .ok_or_else(|| StoreError::new(MapError::NoPage))
    }
}
