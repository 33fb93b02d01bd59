//! From a visited path to its link.

use std::sync::Arc;

use tokio::time::Instant;
use url::Url;

use super::{HeldLink, Links};
use crate::{
    error::Error,
    model::{Code, DomainId, Link, LinkKey, Origin},
    store::DEADLINE,
};

impl Links {
    /// The first of the path's spellings that is a link. The path has no leading slash.
    pub async fn find(&self, domain: DomainId, path: &str) -> Result<Arc<HeldLink>, Error> {
        let give_up = Instant::now() + DEADLINE;
        let mut nothing = Error::NoSuchLink;
        for code in Code::spellings(path) {
            let key = LinkKey { domain, code };
            match self.cache.get(&key, give_up).await {
                Ok(Some(link)) => return Ok(link),
                Ok(None) => {}
                // An old miss is enough to move on to a warm link, but never to say 404.
                Err(error) if self.cache.was_missing(&key) => nothing = error.into(),
                Err(error) => return Err(error.into()),
            }
        }
        Err(nothing)
    }

    /// A live anonymous link with its click count, which only the store knows. Not a click.
    pub async fn inspect(&self, path: &str) -> Result<Link, Error> {
        let held = self.find(DomainId::ROOT, path).await?;
        let link = self.store.link(&held.target.key).await?;
        let link = link.filter(|link| link.workspace.is_none()).ok_or(Error::NoSuchLink)?;
        held.location()?;
        Ok(link)
    }

    /// Like [`Self::inspect`], for a code or a whole short URL, with or without its scheme.
    pub async fn inspect_short_url(&self, text: &str, root: &Origin) -> Result<Link, Error> {
        let text = text.trim();
        let mut urls = [Url::parse(text), Url::parse(&format!("http://{text}"))].into_iter().flatten();
        match urls.find(|url| url.path().len() > 1 && self.sites.leads_to_root(url, root)) {
            Some(url) => self.inspect(url.path().trim_start_matches('/')).await,
            None => self.inspect(text.trim_start_matches('/')).await,
        }
    }
}
