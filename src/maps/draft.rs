//! Changing a map: all of a change shows at once, or none of it.

use std::{mem, sync::Arc, time::Duration};

use jiff::SignedDuration;
use tokio::{sync::Mutex, time::Instant};

use super::{
    Map, MapError, Size,
    item::Item,
    pages::{Head, PAGE_BYTES, Page, PageId},
    view::View,
};
use crate::{error::Error, store::StoreError};

/// Writers of one process take turns, which is cheaper than losing races. By the domain's id.
static TURNS: [Mutex<()>; 16] = [const { Mutex::const_new(()) }; 16];
/// A change that took this long and lost has the others wait for its next try.
const LONG: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(20);
/// For a whole change, since an import would otherwise try every new redirect against every other.
const SPARE_STARTS: usize = 200_000;

pub struct Draft<'a> {
    pub(super) map: &'a Map<'a>,
    pub(super) view: View<'a>,
    pub(super) size: Size,
    pub(super) wildcards: u64,
    /// From how many more of the other redirects a loop may be looked for.
    pub(super) spare_starts: usize,
    /// How many entries the plan leaves for this map, and its refusal of more.
    quota: Option<(u64, &'a crate::model::Plan)>,
}

impl Draft<'_> {
    pub(super) fn set(&mut self, key: String, item: Option<Item>) {
        self.view.changes.insert(key.into(), item);
    }

    /// For a change that touches much of the map.
    pub async fn load_all_pages(&mut self) -> Result<(), MapError> {
        Ok(self.view.pin_all().await?)
    }

    /// Drops every change so far.
    pub fn discard(&mut self) {
        self.view.changes.clear();
    }

    /// A map that is over its limit may still change, as long as it does not grow.
    pub(super) fn check_room(&self, total: u64) -> Result<(), Error> {
        match self.quota {
            Some((room, plan)) if total > room.max(self.view.head.size().total()) => {
                Err(Error::QuotaExceeded {
                    plan: plan.name.clone(),
                    what: "map entries",
                    limit: plan.map_entries.unwrap_or(0),
                })
            }
            _ => Ok(()),
        }
    }

    /// The new head, the pages that it needs, and those that it no longer does.
    async fn into_pages(mut self) -> Result<(Head, Vec<(PageId, Page)>, Vec<PageId>), MapError> {
        let mut changes = mem::take(&mut self.view.changes).into_iter().peekable();
        let old = &self.view.head.pages;
        let mut ids = PageId::series(self.map.maps.clock.now());
        let mut listed = Vec::new();
        let mut written = Vec::new();
        let mut replaced = Vec::new();
        for place in 0..old.len().max(1) {
            let is_here = |(key, _): &(Box<str>, _)| old.get(place + 1).is_none_or(|(next, _)| key < next);
            if !changes.peek().is_some_and(is_here) {
                listed.extend(old.get(place).cloned());
                continue;
            }
            let stored = self.view.page(place).await?.unwrap_or_default();
            let mut stored = stored.iter().peekable();
            let mut items = Page::new();
            while let Some((key, item)) = changes.next_if(is_here) {
                items.extend(std::iter::from_fn(|| stored.next_if(|(other, _)| *other < key)).cloned());
                stored.next_if(|(other, _)| *other == key);
                items.extend(item.map(|item| (key, item)));
            }
            items.extend(stored.cloned());
            replaced.extend(old.get(place).map(|(_, id)| *id));
            for (page, id) in cut(items).into_iter().zip(&mut ids) {
                listed.push((page[0].0.clone(), id));
                written.push((id, page));
            }
        }
        let Size { entities, redirects } = self.size;
        Ok((
            Head { pages: listed, entities, redirects, wildcards: self.wildcards, held_until: None },
            written,
            replaced,
        ))
    }
}

/// Into pages of about equal size, none of them empty.
fn cut(items: Page) -> Vec<Page> {
    let total: usize = items.iter().map(|(key, item)| item.bytes(key)).sum();
    let share = total.div_ceil(total.div_ceil(PAGE_BYTES).max(1));
    let mut pages = Vec::<Page>::new();
    let mut room = 0;
    for (key, item) in items {
        if room == 0 {
            pages.push(Page::new());
            room = share;
        }
        room = room.saturating_sub(item.bytes(&key));
        if let Some(page) = pages.last_mut() {
            page.push((key, item));
        }
    }
    pages
}

impl Map<'_> {
    /// Runs `work` on a draft of the present map and commits it, starting over if another writer came
    /// first. A draft with no change writes nothing.
    pub async fn change<T>(&self, work: impl AsyncFn(&mut Draft) -> Result<T, MapError>) -> Result<T, Error> {
        let maps = self.maps;
        let domain = self.domain;
        let plan = maps.tenants.plan_of(self.workspace).await?;
        let _turn = TURNS[domain.0.unsigned_abs() as usize % TURNS.len()].lock().await;
        let begun = Instant::now();
        let mut own_hold = None;
        loop {
            let start = Instant::now();
            let head = maps.pages.reload(domain).await?;
            if head.held_until != own_hold && head.held_until.is_some_and(|until| maps.clock.now() < until) {
                if begun.elapsed() > PATIENCE {
                    return Err(StoreError::new("a long change of a URL map kept another waiting").into());
                }
                tokio::time::sleep(POLL).await;
                continue;
            }
            let mut quota = None;
            if let Some((limit, plan)) = plan.as_ref().and_then(|plan| Some((plan.map_entries?, plan))) {
                let elsewhere =
                    maps.entry_count(self.workspace.id).await?.saturating_sub(head.size().total());
                quota = Some((limit.saturating_sub(elsewhere), plan));
            }
            let view = View::new(maps, domain, Arc::clone(&head), true);
            let mut draft = Draft {
                map: self,
                view,
                size: head.size(),
                wildcards: head.wildcards,
                spare_starts: SPARE_STARTS,
                quota,
            };
            let attempt = async {
                let value = work(&mut draft).await?;
                Ok(self.commit(draft).await?.then_some(value))
            };
            match attempt.await {
                Ok(Some(value)) => return Ok(value),
                Err(MapError::Refused(error)) => return Err(error),
                Err(MapError::NoPage) => _ = maps.head_after(domain, &head).await?,
                Ok(None) => {}
            }
            if start.elapsed() > LONG {
                own_hold = Some(
                    maps.clock.now() + SignedDuration::try_from(2 * start.elapsed()).unwrap_or_default(),
                );
                let head = maps.pages.reload(domain).await?;
                maps.pages
                    .swap_head(domain, &head, Head { held_until: own_hold, ..Head::clone(&head) })
                    .await?;
            }
        }
    }

    /// False if another writer came first.
    async fn commit(&self, draft: Draft<'_>) -> Result<bool, MapError> {
        if draft.view.changes.is_empty() {
            return Ok(true);
        }
        let pages = &self.maps.pages;
        let old = Arc::clone(&draft.view.head);
        let (head, written, mut touched) = draft.into_pages().await?;
        touched.extend(written.iter().map(|(id, _)| *id));
        pages.write(self.domain, written).await?;
        let is_committed = pages.swap_head(self.domain, &old, head).await?;
        // This also shows the change on this node. If it fails, the feed and the sweep do both.
        pages.drop_unlisted(self.domain, &touched).await.unwrap_or_else(|error| error.report());
        Ok(is_committed)
    }
}
