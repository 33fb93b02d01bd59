//! The rules for making an anonymous link.

use std::net::IpAddr;

use jiff::Timestamp;

use super::Links;
use crate::{
    error::Error,
    model::{Code, Destination, DestinationError, DomainId, Lifetime, Link, LinkId, LinkKey, Origin},
    store::{StoreError, StoreResult, UrlDigest},
};

/// One try in thousands fails, so this many in a row means that the store is broken.
const MAX_TRIES: usize = 32;

/// A link as someone asked for it. An empty option is no option.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct Draft {
    pub url: String,
    pub code: String,
    pub expires_in: String,
}

impl Links {
    /// `root` is the root domain's address as `client` reached it.
    pub async fn shorten(&self, draft: &Draft, client: IpAddr, root: &Origin) -> Result<Link, Error> {
        if !self.anonymous_links {
            return Err(Error::AnonymousLinksOff);
        }
        if let Some(limit) = &self.anonymous_limit {
            limit.check(client)?;
        }
        let destination = self.anonymous_destination(&draft.url, root)?;
        let code = given(&draft.code).map(Code::parse).transpose()?;
        let lifetime = given(&draft.expires_in).map(Lifetime::parse).transpose()?;

        match code {
            Some(code) => {
                code.check_free_on_root()?;
                let link = anonymous_link(code, &destination, lifetime);
                if self.claim(&link).await? { Ok(link) } else { Err(Error::CodeTaken) }
            }
            None if lifetime.is_some() => Ok(self.claim_generated(&destination, lifetime).await?),
            None => Ok(self.shared_link(&destination).await?),
        }
    }

    fn anonymous_destination(&self, text: &str, root: &Origin) -> Result<Destination, DestinationError> {
        let destination = Destination::parse(text, &self.schemes)?;
        if destination.has_credentials() {
            return Err(DestinationError::Credentials);
        }
        let is_landing_page = matches!(destination.url().path(), "" | "/");
        if self.sites.leads_to_root(destination.url(), root) && !is_landing_page {
            return Err(DestinationError::OwnAddress);
        }
        Ok(destination)
    }

    /// The one link that everyone gets for this destination.
    ///
    /// The link is claimed before the index names it, so a crash in between leaves only a link
    /// that nobody knows. Whoever loses the race for the index takes their claim back.
    async fn shared_link(&self, destination: &Destination) -> StoreResult<Link> {
        let digest = UrlDigest::of(destination.text());
        let mut indexed = self.store.shared_code(&digest).await?;
        if let Some(link) = self.shareable(indexed.as_ref(), destination).await? {
            return Ok(link);
        }
        let own = self.claim_generated(destination, None).await?;
        for _ in 0..MAX_TRIES {
            let winner = self.store.share(&digest, &own.key.code, indexed.as_ref()).await?;
            if winner == own.key.code {
                return Ok(own);
            }
            if let Some(link) = self.shareable(Some(&winner), destination).await? {
                self.store.release(&own).await?;
                self.cache.forget(&own.key);
                return Ok(link);
            }
            indexed = Some(winner);
        }
        Err(StoreError::new("the index of shared links keeps changing"))
    }

    async fn shareable(&self, code: Option<&Code>, destination: &Destination) -> StoreResult<Option<Link>> {
        let Some(code) = code.cloned() else {
            return Ok(None);
        };
        let link = self.store.link(&LinkKey { domain: DomainId::ROOT, code }).await?;
        Ok(link.filter(|link| link.is_shareable_for(destination.text())))
    }

    async fn claim_generated(
        &self,
        destination: &Destination,
        lifetime: Option<Lifetime>,
    ) -> StoreResult<Link> {
        for _ in 0..MAX_TRIES {
            let code = Code::generate(self.store.next_counter().await?, self.alphabet);
            let link = anonymous_link(code, destination, lifetime);
            if link.key.code.check_free_on_root().is_ok() && self.claim(&link).await? {
                return Ok(link);
            }
        }
        Err(StoreError::new("every generated code was taken"))
    }

    /// False when the code is taken. `Sale` is also taken by `sale`, which answers `/Sale` now.
    async fn claim(&self, link: &Link) -> StoreResult<bool> {
        if let Some(code) = link.key.code.lower_case()
            && self.store.link(&LinkKey { domain: link.key.domain, code }).await?.is_some()
        {
            return Ok(false);
        }
        let claimed = self.store.claim(link).await?;
        if claimed {
            self.cache.forget(&link.key);
        }
        Ok(claimed)
    }
}

fn given(option: &str) -> Option<&str> {
    Some(option).filter(|text| !text.is_empty())
}

fn anonymous_link(code: Code, destination: &Destination, lifetime: Option<Lifetime>) -> Link {
    let now = Timestamp::now();
    Link {
        key: LinkKey { domain: DomainId::ROOT, code },
        id: LinkId::random(),
        workspace: None,
        url: destination.text().to_owned(),
        created_at: Some(now),
        expires_at: lifetime.map(|lifetime| lifetime.end(now)),
        clicks: 0,
    }
}
