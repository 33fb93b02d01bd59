//! A draft collects the changes to a map in memory, and turns them into new pages.

use std::{iter, mem, sync::Arc};

use super::{
    Map,
    item::Item,
    pages::{Head, PAGE_BYTES, Page, PageId, Size},
    view::{MapError, PageSource, View},
};
use crate::{error::Error, model::Plan};

/// How many existing redirects the loop checks of one change may follow in total. Without a limit, an
/// import would check every new redirect against every other.
const LOOP_CHECK_BUDGET: usize = 200_000;

pub struct Draft<'a> {
    pub(super) map: &'a Map<'a>,
    pub(super) view: View<'a>,
    /// The size of the map with the changes so far.
    pub(super) size: Size,
    pub(super) wildcards: u64,
    /// What is left of [`LOOP_CHECK_BUDGET`].
    pub(super) loop_check_budget: usize,
    quota: Option<Quota<'a>>,
}

pub(super) struct Quota<'a> {
    pub plan: &'a Plan,
    /// The plan's limit, less the entries in the workspace's other maps.
    pub max_entries: u64,
}

/// What committing a draft has to write and remove.
pub(super) struct NewVersion {
    pub head: Head,
    pub new_pages: Vec<(PageId, Page)>,
    pub replaced_pages: Vec<PageId>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(map: &'a Map<'a>, head: Arc<Head>, quota: Option<Quota<'a>>) -> Self {
        Self {
            map,
            size: head.size(),
            wildcards: head.wildcards,
            view: View::new(map.maps, map.domain, head, PageSource::CacheOrStore),
            loop_check_budget: LOOP_CHECK_BUDGET,
            quota,
        }
    }

    /// Writes an item, or removes it if `item` is `None`.
    pub(super) fn set(&mut self, key: String, item: Option<Item>) {
        self.view.changes.insert(key.into(), item);
    }

    /// Speeds up a change that touches much of the map.
    pub async fn load_all_pages(&mut self) -> Result<(), MapError> {
        Ok(self.view.pin_all_pages().await?)
    }

    /// Drops every change so far.
    pub fn discard(&mut self) {
        self.view.changes.clear();
    }

    /// Checks that the map may have this many entries. A map that is over its quota may still change, as
    /// long as it does not grow.
    pub(super) fn check_quota(&self, entry_count: u64) -> Result<(), Error> {
        let stored_count = self.view.head.size().total();
        match self.quota {
            Some(Quota { plan, max_entries }) if entry_count > max_entries.max(stored_count) => {
                Err(Error::QuotaExceeded {
                    plan: plan.name.clone(),
                    what: "map entries",
                    limit: plan.map_entries.unwrap_or(0),
                })
            }
            _ => Ok(()),
        }
    }

    /// Rewrites each page that has a change. The new head lists the other pages as they are.
    pub(super) async fn into_new_version(mut self) -> Result<NewVersion, MapError> {
        let mut changes = mem::take(&mut self.view.changes).into_iter().peekable();
        let old_pages = &self.view.head.pages;
        let mut ids = PageId::sequence(self.map.maps.clock.now());
        let mut listed_pages = Vec::new();
        let mut new_pages = Vec::new();
        let mut replaced_pages = Vec::new();
        // An empty map is treated as having one empty page.
        for index in 0..old_pages.len().max(1) {
            let next_page = old_pages.get(index + 1);
            let is_on_this_page =
                |(key, _): &(Box<str>, _)| next_page.is_none_or(|(lower_bound, _)| key < lower_bound);
            if !changes.peek().is_some_and(is_on_this_page) {
                listed_pages.extend(old_pages.get(index).cloned());
                continue;
            }
            let old_page = self.view.page(index).await?.unwrap_or_default();
            let items = merge(&old_page, iter::from_fn(|| changes.next_if(is_on_this_page)));
            replaced_pages.extend(old_pages.get(index).map(|(_, id)| *id));
            for (page, id) in split_into_pages(items).into_iter().zip(&mut ids) {
                let (first_key, _) = &page[0];
                listed_pages.push((first_key.clone(), id));
                new_pages.push((id, page));
            }
        }
        let Size { entities, redirects } = self.size;
        let head =
            Head { pages: listed_pages, entities, redirects, wildcards: self.wildcards, locked_until: None };
        Ok(NewVersion { head, new_pages, replaced_pages })
    }
}

/// Applies changes, which are sorted by key, to a copy of a page.
fn merge(page: &Page, changes: impl Iterator<Item = (Box<str>, Option<Item>)>) -> Page {
    let mut stored = page.iter().peekable();
    let mut merged = Page::new();
    for (key, item) in changes {
        merged.extend(iter::from_fn(|| stored.next_if(|(stored_key, _)| *stored_key < key)).cloned());
        // The change replaces or removes the stored item with the same key.
        stored.next_if(|(stored_key, _)| *stored_key == key);
        merged.extend(item.map(|item| (key, item)));
    }
    merged.extend(stored.cloned());
    merged
}

/// The pages are of about equal size, and none of them is empty.
fn split_into_pages(items: Page) -> Vec<Page> {
    let total_bytes: usize = items.iter().map(|(key, item)| item.memory_bytes(key)).sum();
    let page_count = total_bytes.div_ceil(PAGE_BYTES).max(1);
    let bytes_per_page = total_bytes.div_ceil(page_count);
    let mut pages = Vec::<Page>::new();
    let mut free_bytes = 0;
    for (key, item) in items {
        if free_bytes == 0 {
            pages.push(Page::new());
            free_bytes = bytes_per_page;
        }
        free_bytes = free_bytes.saturating_sub(item.memory_bytes(&key));
        if let Some(page) = pages.last_mut() {
            page.push((key, item));
        }
    }
    pages
}
