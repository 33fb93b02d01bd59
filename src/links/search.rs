//! Reads, lists and filters a workspace's links.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use tokio::time::Instant;
use unicode_normalization::UnicodeNormalization;

use super::index::{self, is_live_in, list_key, parse_list_key, position_prefix, reservations};
use crate::{
    error::Error,
    model::{Code, DomainId, Host, Link, LinkHandle, LinkKey, Origin, Workspace, WorkspaceId},
    store::{LinkRef, Store, StoreResult, Table},
    tenants::Tenants,
};

/// A filtered page ends after this long even if it is not full, so that no search keeps a node busy.
const SEARCH_TIME: Duration = Duration::from_millis(150);
const SEARCH_BATCH_SIZE: u16 = 500;
const LINKS_IN_A_RANGE: u16 = 500;

pub struct LinkSearch {
    store: Arc<dyn Store>,
    tenants: Arc<Tenants>,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Part of the code, the URL or the title, in any letter case.
    pub text: Option<String>,
    pub tag: Option<String>,
    pub domain: Option<String>,
    pub code: Option<String>,
    pub external_id: Option<String>,
}

#[derive(Debug, Default)]
pub struct Page {
    pub links: Vec<Link>,
    /// The cursor of the next page. `None` is the end of the list.
    pub next: Option<LinkHandle>,
}

/// The part of a workspace's list that follows the key `after` and ends with the key `last`.
pub struct KeyRange {
    after: String,
    last: String,
}

/// A [`Filter`] whose values are parsed and normalised.
struct CompiledFilter<'a> {
    external_id: Option<&'a str>,
    tag: Option<String>,
    folded_text: Option<String>,
    domain: Option<DomainId>,
    code: Option<Code>,
}

impl CompiledFilter<'_> {
    fn matches_domain(&self, key: &LinkKey) -> bool {
        self.domain.is_none_or(|domain| domain == key.domain)
    }

    fn matches(&self, link: &Link) -> bool {
        let texts = [link.key.code.as_str(), &link.url, link.details.title.as_deref().unwrap_or("")];
        self.matches_domain(&link.key)
            && self.code.as_ref().is_none_or(|code| *code == link.key.code)
            && self.tag.as_ref().is_none_or(|tag| link.details.tags.contains(tag))
            && self
                .folded_text
                .as_ref()
                .is_none_or(|part| texts.iter().any(|text| fold_case(text).contains(part)))
    }
}

fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfc().flat_map(char::to_lowercase).collect()
    }
}

impl LinkSearch {
    pub(super) fn new(store: &Arc<dyn Store>, tenants: &Arc<Tenants>) -> Self {
        Self { store: Arc::clone(store), tenants: Arc::clone(tenants) }
    }

    /// Another workspace's link gives the same error as a link that does not exist.
    pub async fn get(&self, workspace: WorkspaceId, handle: LinkHandle) -> Result<Link, Error> {
        let entry = self.link_list(workspace).get(&list_key(handle)).await?;
        self.live_links(workspace, entry).await?.pop().ok_or(Error::NoSuchLink)
    }

    /// The links at these positions. Deleted links are left out.
    pub async fn at_positions(&self, workspace: WorkspaceId, positions: &[u64]) -> Result<Vec<Link>, Error> {
        let prefixes: Vec<_> = positions.iter().map(|position| position_prefix(*position)).collect();
        let entries = self.link_list(workspace).first_by_prefix(&prefixes).await?;
        Ok(self.live_links(workspace, entries.into_iter().flatten()).await?)
    }

    /// Splits the whole list into ranges, oldest first. The store reads the list only from its newest link,
    /// so this reads all of it once.
    pub async fn key_ranges(&self, workspace: WorkspaceId) -> Result<Vec<KeyRange>, Error> {
        let mut ranges = Vec::new();
        let mut after = String::new();
        while let Some((last, _)) = self.link_list(workspace).page("", &after, LINKS_IN_A_RANGE).await?.pop()
        {
            ranges.push(KeyRange { after: std::mem::replace(&mut after, last.clone()), last });
        }
        ranges.reverse();
        Ok(ranges)
    }

    /// The links in a range, oldest first.
    pub async fn in_key_range(&self, workspace: WorkspaceId, range: &KeyRange) -> Result<Vec<Link>, Error> {
        let mut links = Vec::new();
        let mut after = range.after.clone();
        // Links may have been added to the range, so one page may not be enough.
        while after < range.last {
            let mut page = self.link_list(workspace).page("", &after, LINKS_IN_A_RANGE).await?;
            after = page.last().map_or(&range.last, |(key, _)| key).clone();
            page.retain(|(key, _)| *key <= range.last);
            links.extend(self.live_links(workspace, page.into_iter().map(|(_, entry)| entry)).await?);
        }
        links.reverse();
        Ok(links)
    }

    pub async fn count(&self, workspace: WorkspaceId) -> Result<u64, Error> {
        Ok(self.link_list(workspace).count().await?)
    }

    /// One page of the matching links, newest first, starting after the link `after`.
    pub async fn list(
        &self,
        workspace: &Workspace,
        filter: &Filter,
        after: Option<LinkHandle>,
        limit: u16,
        root: &Origin,
    ) -> Result<Page, Error> {
        let Some(filter) = self.compile(workspace, filter, root).await? else {
            return Ok(Page::default());
        };
        let after = after.map_or_else(String::new, list_key);
        let (mut links, stopped_at) = match self.read_directly(workspace, &filter).await? {
            Some(mut links) => {
                links.retain(|link| {
                    is_live_in(link, workspace.id) && filter.matches(link) && list_key(link.handle()) > after
                });
                links.sort_by_key(|link| Reverse(link.details.position));
                (links, None)
            }
            None => self.scan(workspace.id, &filter, after, limit).await?,
        };
        let has_more = links.len() > usize::from(limit);
        links.truncate(limit.into());
        Ok(Page { next: if has_more { links.last().map(Link::handle) } else { stopped_at }, links })
    }

    /// `None` if the filter names a code or a domain that no link can have.
    async fn compile<'a>(
        &self,
        workspace: &Workspace,
        filter: &'a Filter,
        root: &Origin,
    ) -> Result<Option<CompiledFilter<'a>>, Error> {
        let Ok(code) = filter.code.as_deref().map(Code::parse).transpose() else { return Ok(None) };
        let Ok(host) = filter.domain.as_deref().map(Host::parse).transpose() else { return Ok(None) };
        let domain = match host {
            None => None,
            Some(host) if host == *root.host() => Some(DomainId::ROOT),
            Some(host) => match self.tenants.domain(workspace, &host).await {
                Err(Error::NoSuch(_)) => return Ok(None),
                domain => Some(domain?.id),
            },
        };
        Ok(Some(CompiledFilter {
            external_id: filter.external_id.as_deref(),
            tag: filter.tag.as_ref().map(|tag| tag.nfc().collect()),
            folded_text: filter.text.as_deref().map(fold_case),
            domain,
            code,
        }))
    }

    /// The few links that can match a filter on `external_id` or `code`. `None` for any other filter.
    async fn read_directly(
        &self,
        workspace: &Workspace,
        filter: &CompiledFilter<'_>,
    ) -> Result<Option<Vec<Link>>, Error> {
        if let Some(id) = filter.external_id {
            let link = reservations::find_by_external_id(&*self.store, workspace.id, id).await?;
            return Ok(Some(Vec::from_iter(link)));
        }
        let Some(code) = &filter.code else {
            return Ok(None);
        };
        let domains = self.tenants.domain_ids(workspace).await?;
        let keys: Vec<_> = domains.into_iter().map(|domain| LinkKey { domain, code: code.clone() }).collect();
        Ok(Some(self.store.links(&keys).await?.into_iter().flatten().collect()))
    }

    /// Reads the list until it has found one link more than `limit`, or has run out of time. It also returns
    /// where it stopped, unless that is the end.
    async fn scan(
        &self,
        workspace: WorkspaceId,
        filter: &CompiledFilter<'_>,
        mut after: String,
        limit: u16,
    ) -> Result<(Vec<Link>, Option<LinkHandle>), Error> {
        let start = Instant::now();
        let mut links = Vec::new();
        let mut batch_size = limit + 1;
        loop {
            let page = self.link_list(workspace).page("", &after, batch_size).await?;
            let last_key =
                page.last().filter(|_| page.len() == usize::from(batch_size)).map(|(key, _)| key.clone());
            let entries =
                page.into_iter().map(|(_, entry)| entry).filter(|entry| filter.matches_domain(&entry.key));
            links.extend(
                self.live_links(workspace, entries).await?.into_iter().filter(|link| filter.matches(link)),
            );
            match last_key {
                Some(key) if links.len() <= usize::from(limit) && start.elapsed() < SEARCH_TIME => {
                    after = key
                }
                key => return Ok((links, key.as_deref().and_then(parse_list_key))),
            }
            batch_size = SEARCH_BATCH_SIZE;
        }
    }

    fn link_list(&self, workspace: WorkspaceId) -> Table<'_, LinkRef> {
        index::link_list(&*self.store, workspace)
    }

    async fn live_links(
        &self,
        workspace: WorkspaceId,
        entries: impl IntoIterator<Item = LinkRef>,
    ) -> StoreResult<Vec<Link>> {
        index::live_links(&*self.store, workspace, &Vec::from_iter(entries)).await
    }
}
