//! From a visited path to its link.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;
use url::Url;

use super::{CachedLink, Links};
use crate::{
    error::Error,
    model::{Code, DomainId, Link, LinkKey, Origin},
    store::{DEADLINE, StoreResult},
};

impl Links {
    /// The first of the path's spellings that is a link, or ever was. The path has no leading slash.
    pub async fn find(&self, domain: DomainId, path: &str) -> Result<Arc<CachedLink>, Error> {
        let deadline = Instant::now() + DEADLINE;
        let mut nothing = Error::NoSuchLink;
        for code in Code::candidates_for_path(path) {
            let key = LinkKey { domain, code };
            match self.cache.get(&key, deadline).await {
                Ok(Some(link)) => return Ok(link),
                Ok(None) => {}
                // An old miss is enough to move on to a warm link, but never to say 404.
                Err(error) if self.cache.was_missing(&key) => nothing = error.into(),
                Err(error) => return Err(error.into()),
            }
        }
        Err(nothing)
    }

    /// On a custom domain: `None` if the key never had a link, and else whether that link shows.
    pub async fn presence(&self, key: &LinkKey, deadline: Instant) -> StoreResult<Option<bool>> {
        let link = self.cache.get_announced(key, deadline).await?;
        Ok(link.map(|link| !matches!(self.check_live(&link), Err(Error::NoSuchLink))))
    }

    /// Whether the link redirects at this moment, but for a password or a cap.
    pub fn check_live(&self, link: &CachedLink) -> Result<(), Error> {
        let options = link.options();
        let directory = self.tenants.directory();
        link.workspace.map_or(Ok(()), |workspace| directory.check_served(workspace))?;
        if options.banned || link.location.as_ref().is_some_and(|location| directory.is_blocked(location)) {
            Err(Error::Stopped)
        } else if options.deleted || options.starts_at.is_some_and(|start| Timestamp::now() < start) {
            Err(Error::NoSuchLink)
        } else if options.disabled {
            Err(Error::Disabled)
        } else if link.expires_at.is_some_and(|end| end <= Timestamp::now()) {
            Err(Error::Expired)
        } else {
            Ok(())
        }
    }

    /// A live anonymous link with its click count, which only the store knows. Not a click.
    pub async fn inspect(&self, path: &str) -> Result<Link, Error> {
        let held = self.find(DomainId::ROOT, path).await?;
        if held.workspace.is_some() {
            return Err(Error::NoSuchLink);
        }
        self.check_live(&held)?;
        held.location.as_ref().ok_or(Error::UnusableDestination)?;
        self.current(&held).await
    }

    /// The link as the store has it now, with its clicks.
    pub async fn current(&self, held: &CachedLink) -> Result<Link, Error> {
        self.store
            .link(&held.target.key)
            .await?
            .filter(|link| link.id == held.target.id)
            .ok_or(Error::NoSuchLink)
    }

    /// Counts a click in the store at once, unless the cap is reached.
    pub async fn take_click(&self, held: &CachedLink, cap: u64) -> Result<(), Error> {
        if self.store.take_click(&held.target, cap).await? { Ok(()) } else { Err(Error::UsedUp) }
    }

    /// Like [`Self::inspect`], for a code or a whole short URL, with or without its scheme.
    pub async fn inspect_short_url(&self, text: &str, root: &Origin) -> Result<Link, Error> {
        let text = text.trim();
        let mut urls = [Url::parse(text), Url::parse(&format!("http://{text}"))].into_iter().flatten();
        match urls
            .find(|url| url.path().len() > 1 && self.tenants.directory().sites().leads_to_root(url, root))
        {
            Some(url) => self.inspect(url.path().trim_start_matches('/')).await,
            None => self.inspect(text.trim_start_matches('/')).await,
        }
    }
}
