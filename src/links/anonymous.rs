//! The rules for making an anonymous link.

use std::net::IpAddr;

use super::{
    Links,
    codes::{MAX_DRAWS, Vacancy},
};
use crate::{
    error::Error,
    model::{Code, Destination, DestinationError, DomainId, Lifetime, Link, LinkKey, Origin},
    store::{LinkWrite, StoreError, StoreResult, UrlDigest},
};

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
            limit.check(&client.into())?;
        }
        let destination = self.tenants.destination(&draft.url, root)?;
        if destination.has_credentials() {
            return Err(DestinationError::Credentials.into());
        }
        let code = given(&draft.code).map(Code::parse).transpose()?;
        let lifetime = given(&draft.expires_in).map(Lifetime::parse).transpose()?;
        code.as_ref().map(Code::check_free_on_root).transpose()?;
        if let Some(checker) = &self.checker
            && matches!(destination.url().scheme(), "http" | "https")
            && !checker.is_answered(destination.url()).await
        {
            return Err(DestinationError::Unanswered.into());
        }

        match code {
            Some(code) => {
                let link = anonymous_link(code, &destination, lifetime);
                if self.claim(&link).await? { Ok(link) } else { Err(Error::CodeTaken) }
            }
            None if lifetime.is_some() => Ok(self.claim_generated(&destination, lifetime).await?),
            None => Ok(self.shared_link(&destination).await?),
        }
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
        for _ in 0..MAX_DRAWS {
            let winner = self.store.share(&digest, &own.key.code, indexed.as_ref()).await?;
            if winner == own.key.code {
                return Ok(own);
            }
            if let Some(link) = self.shareable(Some(&winner), destination).await? {
                self.store.remove_links(&[(&own).into()]).await?;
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
        Ok(link.filter(|link| link.url == destination.text() && link.workspace.is_none() && link.is_plain()))
    }

    async fn claim_generated(
        &self,
        destination: &Destination,
        lifetime: Option<Lifetime>,
    ) -> StoreResult<Link> {
        for _ in 0..MAX_DRAWS {
            let code = Code::generate(self.store.next_counter(1).await?, self.alphabet);
            let link = anonymous_link(code, destination, lifetime);
            if self.claim(&link).await? {
                return Ok(link);
            }
        }
        Err(StoreError::new("every generated code was taken"))
    }

    /// False when the code is taken.
    async fn claim(&self, link: &Link) -> StoreResult<bool> {
        let claimed = matches!(self.vacancies(&[link]).await?[..], [Vacancy::Free(_)])
            && self.store.put_link(LinkWrite { link: link.clone(), replacing: None }).await?;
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
    let link = Link::new(LinkKey { domain: DomainId::ROOT, code }, None, destination.text().to_owned());
    Link { expires_at: lifetime.zip(link.created_at).map(|(lifetime, start)| lifetime.end(start)), ..link }
}
