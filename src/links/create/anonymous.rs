//! The rules for making an anonymous link.

use std::{collections::HashSet, net::IpAddr, slice, sync::Arc};

use super::codes::{MAX_DRAWS, Vacancy, no_free_code};
use crate::{
    error::Error,
    links::Links,
    model::{Code, Destination, DestinationError, DomainId, Lifetime, Link, LinkKey, Origin},
    store::{LinkWrite, StoreResult, UrlDigest, UrlIndexWrite},
};

/// A link as someone asked for it. An empty option is no option.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct AnonymousLinkInput {
    pub url: String,
    pub code: String,
    pub expires_in: String,
}

impl Links {
    /// `root` is the root domain's address as `client` reached it.
    pub async fn shorten(
        self: &Arc<Self>,
        input: &AnonymousLinkInput,
        client: IpAddr,
        root: &Origin,
    ) -> Result<Link, Error> {
        if !self.anonymous_links {
            return Err(Error::AnonymousLinksOff);
        }
        if let Some(limit) = &self.anonymous_limit {
            limit.check(&client.into())?;
        }
        let destination = self.tenants.destination(&input.url, root)?;
        if destination.has_credentials() {
            return Err(DestinationError::Credentials.into());
        }
        let code = given(&input.code).map(Code::parse).transpose()?;
        let lifetime = given(&input.expires_in).map(Lifetime::parse).transpose()?;
        code.as_ref().map(Code::check_free_on_root).transpose()?;
        if let Some(checker) = &self.checker
            && matches!(destination.url().scheme(), "http" | "https")
            && !checker.is_reachable(destination.url()).await
        {
            return Err(DestinationError::Unreachable.into());
        }

        match code {
            Some(code) => {
                let link = anonymous_link(code, &destination, lifetime);
                if self.claim(slice::from_ref(&link)).await? == [true] {
                    Ok(link)
                } else {
                    Err(Error::CodeTaken)
                }
            }
            None if lifetime.is_some() => Ok(self.claim_generated(&destination, lifetime).await?),
            None => Ok(self.shared_link(destination).await?),
        }
    }

    /// The one link that everyone gets for this destination. Requests of the same moment go together.
    async fn shared_link(self: &Arc<Self>, destination: Destination) -> StoreResult<Link> {
        for _ in 0..MAX_DRAWS {
            let links = Arc::clone(self);
            let trip = move |destinations: Vec<_>| {
                let links = Arc::clone(&links);
                async move { links.try_to_share(&destinations).await }
            };
            if let Some(link) = self.shortenings.call_here((), destination.clone(), trip).await? {
                return Ok(link);
            }
        }
        Err(no_free_code())
    }

    /// `None` where a code was taken, or another link won the race for the index.
    ///
    /// A link is claimed before the index names it, so a crash in between leaves only a link
    /// that nobody knows. Whoever loses the race takes their claim back.
    async fn try_to_share(&self, destinations: &[Destination]) -> StoreResult<Vec<Option<Link>>> {
        let digests: Vec<_> =
            destinations.iter().map(|destination| UrlDigest::of(destination.text())).collect();
        let indexed = self.store.codes_for_urls(&digests).await?;
        let keys: Vec<_> = indexed
            .iter()
            .flatten()
            .map(|code| LinkKey { domain: DomainId::ROOT, code: code.clone() })
            .collect();
        let mut found = self.store.links(&keys).await?.into_iter();
        let shareable = |(destination, code): (&Destination, &Option<Code>)| {
            let link = code.as_ref().and_then(|_| found.next().flatten());
            link.filter(|link| link.url == destination.text() && link.workspace.is_none() && link.is_plain())
        };
        let mut outcomes: Vec<_> = destinations.iter().zip(&indexed).map(shareable).collect();

        // Of those that want the same destination, the first goes alone.
        let mut wanted = HashSet::new();
        let places = (0..outcomes.len())
            .filter(|place| outcomes[*place].is_none() && wanted.insert(destinations[*place].text()));
        let mut places: Vec<_> = places.collect();
        if places.is_empty() {
            return Ok(outcomes);
        }
        let counters = self.store.next_counter(places.len() as u64).await?..;
        let new = |(place, counter): (&usize, _)| {
            anonymous_link(Code::generate(counter, self.alphabet), &destinations[*place], None)
        };
        let mut links: Vec<_> = places.iter().zip(counters).map(new).collect();
        let claimed = self.claim(&links).await?;
        (places, links) = places
            .into_iter()
            .zip(links)
            .zip(claimed)
            .filter_map(|(pair, is_claimed)| is_claimed.then_some(pair))
            .unzip();

        let share = |(place, link): (&usize, &Link)| UrlIndexWrite {
            url: digests[*place].clone(),
            code: link.key.code.clone(),
            replacing: indexed[*place].clone(),
        };
        let winners =
            self.store.put_url_index(&places.iter().zip(&links).map(share).collect::<Vec<_>>()).await?;
        for ((place, link), winner) in places.into_iter().zip(links).zip(winners) {
            if winner == link.key.code {
                outcomes[place] = Some(link);
            } else {
                self.store.remove_links(&[(&link).into()]).await?;
                self.cache.invalidate(&link.key);
            }
        }
        Ok(outcomes)
    }

    async fn claim_generated(
        &self,
        destination: &Destination,
        lifetime: Option<Lifetime>,
    ) -> StoreResult<Link> {
        for _ in 0..MAX_DRAWS {
            let code = Code::generate(self.store.next_counter(1).await?, self.alphabet);
            let link = anonymous_link(code, destination, lifetime);
            if self.claim(slice::from_ref(&link)).await? == [true] {
                return Ok(link);
            }
        }
        Err(no_free_code())
    }

    /// False where the code is taken.
    async fn claim(&self, links: &[Link]) -> StoreResult<Vec<bool>> {
        let vacancies = self.vacancies(&Vec::from_iter(links)).await?;
        let is_free = vacancies.iter().map(|vacancy| matches!(vacancy, Vacancy::Free(_)));
        let free = links.iter().zip(is_free.clone()).filter(|(_, is_free)| *is_free);
        let writes: Vec<_> =
            free.map(|(link, _)| LinkWrite { link: link.clone(), replacing: None }).collect();
        let mut written = self.store.put_links(&writes).await?.into_iter();
        writes.iter().for_each(|write| self.cache.invalidate(&write.link.key));
        Ok(is_free.map(|is_free| is_free && written.next() == Some(true)).collect())
    }
}

fn given(option: &str) -> Option<&str> {
    Some(option).filter(|text| !text.is_empty())
}

fn anonymous_link(code: Code, destination: &Destination, lifetime: Option<Lifetime>) -> Link {
    let link = Link::new(LinkKey { domain: DomainId::ROOT, code }, None, destination.text().to_owned());
    Link { expires_at: lifetime.zip(link.created_at).map(|(lifetime, start)| lifetime.end(start)), ..link }
}
