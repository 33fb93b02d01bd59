//! The operator's search through the links of all workspaces, and the anonymous ones.

use std::time::Duration;

use tokio::time::Instant;

use super::{Moderation, short_url::PastedShortUrl};
use crate::{
    error::Error,
    model::{DomainId, Link, LinkKey, Origin, Workspace},
};

const SEARCH_TIME: Duration = Duration::from_secs(2);
/// A search stops reading once it has this many results.
const ENOUGH_RESULTS: usize = 50;

pub struct LinkWithOwner {
    pub link: Link,
    /// `None` for an anonymous link.
    pub workspace: Option<Workspace>,
    pub short_url: String,
}

impl Moderation {
    /// The link that a visit to `short_url` would find, even if it is deleted or banned.
    pub async fn find_by_short_url(&self, short_url: &str, root: &Origin) -> Result<Link, Error> {
        let PastedShortUrl { host, codes } = PastedShortUrl::parse(short_url)?;
        let domain = match host.filter(|host| !host.is_loopback() && host != root.host()) {
            None => DomainId::ROOT,
            // An unknown host is an error, so that a typo cannot ban the root's link with the same code.
            Some(host) => {
                let domain =
                    self.tenants.directory().known_site(host.as_str()).and_then(|site| site.domain());
                domain.ok_or_else(|| {
                    Error::invalid(
                        "link",
                        format_args!("no links are known on {host}. For the root, write /code"),
                    )
                })?
            }
        };
        let keys: Vec<_> = codes.into_iter().map(|code| LinkKey { domain, code }).collect();
        self.store.links(&keys).await?.into_iter().flatten().next().ok_or(Error::NoSuchLink)
    }

    /// The links that have `text` as their short URL or code, or in a destination. No index has the
    /// destinations, so this scans the store for a limited time, and returns the cursor to continue from.
    pub async fn search_all(
        &self,
        text: &str,
        cursor: &str,
        root: &Origin,
    ) -> Result<(Vec<Link>, Option<String>), Error> {
        let start = Instant::now();
        let text = text.trim();
        let exact_match = self.find_by_short_url_or_code(text, root).await?;
        let lower_text = text.to_lowercase();
        let is_further_match = |link: &Link| {
            exact_match.as_ref().is_none_or(|exact| exact.key != link.key)
                && (link.key.code.as_str() == text
                    || link.destinations().any(|url| url.to_lowercase().contains(&lower_text)))
        };
        let mut found = Vec::from_iter(exact_match.clone().filter(|_| cursor.is_empty()));
        let mut next = Some(cursor.to_owned());
        while let Some(cursor) =
            next.take_if(|_| found.len() < ENOUGH_RESULTS && start.elapsed() < SEARCH_TIME)
        {
            let (links, after) = self.store.scan_links(&cursor).await?;
            found.extend(links.into_iter().filter(is_further_match));
            next = after;
        }
        Ok((found, next))
    }

    pub async fn with_owner(&self, link: Link, root: &Origin) -> Result<LinkWithOwner, Error> {
        let workspace = match link.workspace {
            Some(id) => Some(self.tenants.workspace_at_any_stage(id).await?),
            None => None,
        };
        let origin = match &workspace {
            Some(workspace) => self.tenants.directory().sites().link_origin(&link, workspace, root),
            None => root.clone(),
        };
        Ok(LinkWithOwner { short_url: origin.short_url(&link.key.code), link, workspace })
    }

    async fn find_by_short_url_or_code(&self, text: &str, root: &Origin) -> Result<Option<Link>, Error> {
        let found = match self.find_by_short_url(text, root).await {
            Err(Error::Invalid { .. }) => self.find_by_short_url(&format!("/{text}"), root).await,
            found => found,
        };
        match found {
            Err(error @ Error::Store(_)) => Err(error),
            found => Ok(found.ok()),
        }
    }
}
