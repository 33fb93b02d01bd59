//! The operator's search through the links of everyone.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    error::Error,
    links::Links,
    model::{Link, Origin, Workspace},
};

const SEARCH_TIME: Duration = Duration::from_secs(2);
const ENOUGH: usize = 50;

/// A link with what the operator needs to know beside it.
pub struct LinkWithOwner {
    pub link: Link,
    pub workspace: Option<Workspace>,
    pub short_url: String,
}

impl Links {
    /// The links that have `text` as their short URL or code, or in a destination. There is no index
    /// of destinations, so this walks the store for a while and returns the cursor to go on from.
    pub async fn search_all(
        &self,
        text: &str,
        cursor: &str,
        root: &Origin,
    ) -> Result<(Vec<Link>, Option<String>), Error> {
        let start = Instant::now();
        let text = text.trim();
        let named = match self.find_by_short_url(text, root).await {
            Err(Error::Invalid { .. }) => self.find_by_short_url(&format!("/{text}"), root).await,
            outcome => outcome,
        };
        let named = match named {
            Err(error @ Error::Store(_)) => return Err(error),
            outcome => outcome.ok(),
        };
        let lower = text.to_lowercase();
        let is_wanted = |link: &Link| {
            named.as_ref().is_none_or(|named| named.key != link.key)
                && (link.key.code.as_str() == text
                    || link.destinations().any(|url| url.to_lowercase().contains(&lower)))
        };
        let mut found = Vec::from_iter(named.clone().filter(|_| cursor.is_empty()));
        let mut next = Some(cursor.to_owned());
        while let Some(cursor) =
            next.as_deref().filter(|_| found.len() < ENOUGH && start.elapsed() < SEARCH_TIME)
        {
            let (links, after) = self.store.scan_links(cursor).await?;
            found.extend(links.into_iter().filter(is_wanted));
            next = after;
        }
        Ok((found, next))
    }

    pub async fn with_owner(&self, link: Link, root: &Origin) -> Result<LinkWithOwner, Error> {
        let workspace = match link.workspace {
            Some(id) => Some(self.tenants.workspace_at_any_stage(id).await?),
            None => None,
        };
        let origin = workspace
            .as_ref()
            .map_or_else(|| root.clone(), |workspace| self.origin_of(&link, workspace, root));
        Ok(LinkWithOwner { short_url: origin.short_url(&link.key.code), link, workspace })
    }
}
