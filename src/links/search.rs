//! Reading a workspace's links.

use std::{cmp::Reverse, time::Duration};

use tokio::time::Instant;
use unicode_normalization::UnicodeNormalization;

use super::{
    Links,
    index::{handle_in, is_live_in, list_key, position_prefix},
    unique::{Standing, UniqueName},
};
use crate::{
    error::Error,
    model::{Code, DomainId, Host, Link, LinkHandle, LinkKey, Origin, Workspace, WorkspaceId},
};

/// A filtered page ends after this long even if it is short, so no search holds a server for long.
const SEARCH_TIME: Duration = Duration::from_millis(150);
const SEARCHED_AT_ONCE: u16 = 500;
const STRETCH: u16 = 500;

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
    /// Where to go on. `None` is the end.
    pub next: Option<LinkHandle>,
}

/// A part of a workspace's list, between two of its keys.
pub struct KeyRange {
    after: String,
    last: String,
}

/// A [`Filter`], ready to compare.
struct CompiledFilter<'a> {
    external_id: Option<&'a str>,
    tag: Option<String>,
    lower_text: Option<String>,
    domain: Option<DomainId>,
    code: Option<Code>,
}

impl CompiledFilter<'_> {
    fn is_on_domain(&self, key: &LinkKey) -> bool {
        self.domain.is_none_or(|domain| domain == key.domain)
    }

    fn passes(&self, link: &Link) -> bool {
        let texts = [link.key.code.as_str(), &link.url, link.details.title.as_deref().unwrap_or("")];
        self.is_on_domain(&link.key)
            && self.code.as_ref().is_none_or(|code| *code == link.key.code)
            && self.tag.as_ref().is_none_or(|tag| link.details.tags.contains(tag))
            && self
                .lower_text
                .as_ref()
                .is_none_or(|part| texts.iter().any(|text| folded(text).contains(part)))
    }
}

/// As a search compares it.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfc().flat_map(char::to_lowercase).collect()
    }
}

impl Links {
    /// Another workspace's link is as absent as one that was never made.
    pub async fn get(&self, workspace: WorkspaceId, handle: LinkHandle) -> Result<Link, Error> {
        let entry = self.listing(workspace).get(&list_key(handle)).await?;
        self.follow_entries(workspace, entry.as_slice()).await?.pop().ok_or(Error::NoSuchLink)
    }

    /// The links at these positions, less those that are gone.
    pub async fn at_positions(&self, workspace: WorkspaceId, positions: &[u64]) -> Result<Vec<Link>, Error> {
        let prefixes: Vec<_> = positions.iter().map(|position| position_prefix(*position)).collect();
        let entries: Vec<_> =
            self.listing(workspace).first_by_prefix(&prefixes).await?.into_iter().flatten().collect();
        Ok(self.follow_entries(workspace, &entries).await?)
    }

    /// The whole list in parts, oldest first. It can only be read from the newest, so this walks it once.
    pub async fn key_ranges(&self, workspace: WorkspaceId) -> Result<Vec<KeyRange>, Error> {
        let mut key_ranges = Vec::new();
        let mut after = String::new();
        while let Some((last, _)) = self.listing(workspace).page("", &after, STRETCH).await?.pop() {
            key_ranges.push(KeyRange { after: std::mem::replace(&mut after, last.clone()), last });
        }
        key_ranges.reverse();
        Ok(key_ranges)
    }

    /// Oldest first.
    pub async fn in_key_range(&self, workspace: WorkspaceId, range: &KeyRange) -> Result<Vec<Link>, Error> {
        let mut links = Vec::new();
        let mut after = range.after.clone();
        // It may have grown meanwhile.
        while after < range.last {
            let mut page = self.listing(workspace).page("", &after, STRETCH).await?;
            after = page.last().map_or(&range.last, |(key, _)| key).clone();
            page.retain(|(key, _)| *key <= range.last);
            let entries: Vec<_> = page.into_iter().map(|(_, entry)| entry).collect();
            links.extend(self.follow_entries(workspace, &entries).await?);
        }
        links.reverse();
        Ok(links)
    }

    pub async fn count(&self, workspace: WorkspaceId) -> Result<u64, Error> {
        Ok(self.listing(workspace).count().await?)
    }

    /// Newest first, from the link after `after`.
    pub async fn list(
        &self,
        workspace: &Workspace,
        filter: &Filter,
        after: Option<LinkHandle>,
        limit: u16,
        root: &Origin,
    ) -> Result<Page, Error> {
        let Some(sieve) = self.sieve(workspace, filter, root).await? else {
            return Ok(Page::default());
        };
        let after = after.map_or_else(String::new, list_key);
        let (mut links, stopped_at) = match self.look_up(workspace, &sieve).await? {
            Some(mut links) => {
                links.retain(|link| {
                    is_live_in(link, workspace.id) && sieve.passes(link) && list_key(link.handle()) > after
                });
                links.sort_by_key(|link| Reverse(link.details.position));
                (links, None)
            }
            None => self.search(workspace.id, &sieve, after, limit).await?,
        };
        let has_more = links.len() > usize::from(limit);
        links.truncate(limit.into());
        Ok(Page { next: if has_more { links.last().map(Link::handle) } else { stopped_at }, links })
    }

    /// `None` if the filter names a code or a domain that no link can have.
    async fn sieve<'a>(
        &self,
        workspace: &Workspace,
        filter: &'a Filter,
        root: &Origin,
    ) -> Result<Option<CompiledFilter<'a>>, Error> {
        let (Ok(code), Ok(host)) = (
            filter.code.as_deref().map(Code::parse).transpose(),
            filter.domain.as_deref().map(Host::parse).transpose(),
        ) else {
            return Ok(None);
        };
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
            lower_text: filter.text.as_deref().map(folded),
            domain,
            code,
        }))
    }

    /// The few links that can pass, if the filter names them. That needs no walk through the list.
    async fn look_up(
        &self,
        workspace: &Workspace,
        sieve: &CompiledFilter<'_>,
    ) -> Result<Option<Vec<Link>>, Error> {
        if let Some(id) = sieve.external_id {
            return Ok(Some(
                match self.standings(workspace.id, &[&UniqueName::of_external_id(id)]).await?.pop() {
                    Some(Standing::Held(link)) => vec![*link],
                    _ => Vec::new(),
                },
            ));
        }
        let Some(code) = &sieve.code else {
            return Ok(None);
        };
        let domains = self.tenants.domain_ids(workspace).await?;
        let keys: Vec<_> = domains.into_iter().map(|domain| LinkKey { domain, code: code.clone() }).collect();
        Ok(Some(self.store.links(&keys).await?.into_iter().flatten().collect()))
    }

    /// Walks the list until it has one link more than `limit`, or runs out of time and says where.
    async fn search(
        &self,
        workspace: WorkspaceId,
        sieve: &CompiledFilter<'_>,
        mut after: String,
        limit: u16,
    ) -> Result<(Vec<Link>, Option<LinkHandle>), Error> {
        let start = Instant::now();
        let mut links = Vec::new();
        let mut step = limit + 1;
        loop {
            let page = self.listing(workspace).page("", &after, step).await?;
            let last = page.last().filter(|_| page.len() == usize::from(step)).map(|(key, _)| key.clone());
            let entries: Vec<_> = page
                .into_iter()
                .map(|(_, entry)| entry)
                .filter(|entry| sieve.is_on_domain(&entry.key))
                .collect();
            links.extend(
                self.follow_entries(workspace, &entries).await?.into_iter().filter(|link| sieve.passes(link)),
            );
            match last {
                Some(last) if links.len() <= usize::from(limit) && start.elapsed() < SEARCH_TIME => {
                    after = last
                }
                last => return Ok((links, last.as_deref().and_then(handle_in))),
            }
            step = SEARCHED_AT_ONCE;
        }
    }
}
