//! What a visit to a short link gets, and whether it is a click.

mod agent;
mod custom_domain;
mod geoip;
mod header_cache;
mod recorder;
mod routing;

use std::{net::IpAddr, sync::Arc};

pub use agent::Agent;
use bytes::Bytes;
pub use custom_domain::Route;
pub use geoip::GeoIp;
use recorder::AcceptedVisit;
pub use recorder::ClickRecorder;
pub use routing::first_language;

use crate::{
    error::Error,
    links::{CachedLink, LinkLookup},
    maps::Maps,
    model::{Code, Country, DomainId, Host, LinkId, Location, Variant, forward},
    support::password::PasswordChecker,
    tenants::Directory,
};

/// A request, asked only for what the link needs to know.
pub trait Visitor {
    fn intent(&self) -> Intent;
    fn host(&self) -> &str;
    /// Without its leading slash, still percent-encoded.
    fn path(&self) -> &str;
    fn query(&self) -> &str;
    fn user_agent(&self) -> &[u8];
    fn accept_language(&self) -> &str;
    fn referrer(&self) -> &[u8];
    fn address(&self) -> IpAddr;
    fn country(&self) -> Option<Country>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Follow,
    /// `HEAD`.
    Probe,
    /// A browser guessing that the link will be clicked.
    Prefetch,
    /// `POST` and its like.
    Submit,
}

#[derive(Debug)]
pub enum Outcome {
    Redirect {
        status: u16,
        location: Bytes,
        may_be_cached: bool,
    },
    AskPassword,
    /// For a bot or a probe, on a link whose clicks are precious.
    HiddenFromBot,
    /// A browser would reuse a prefetched redirect, and the real click would never reach us.
    RefusePrefetch,
    Preview(Preview),
}

#[derive(Debug)]
pub struct Preview {
    pub link: Arc<CachedLink>,
    /// Everywhere that a visitor may be sent; nowhere behind a password or a cap.
    pub locations: Vec<Bytes>,
    /// Public for an anonymous link only.
    pub clicks: Option<u64>,
}

pub struct Visits {
    links: Arc<LinkLookup>,
    maps: Arc<Maps>,
    directory: Arc<Directory>,
    guesses: PasswordChecker<LinkId>,
}

impl Visits {
    pub fn new(links: Arc<LinkLookup>, maps: Arc<Maps>, directory: Arc<Directory>) -> Self {
        Self { links, maps, directory, guesses: PasswordChecker::default() }
    }

    /// The hot path: the path is exactly the code of a live link in memory that needs no I/O.
    pub fn warm(
        &self,
        domain: DomainId,
        visitor: &impl Visitor,
        recorder: &ClickRecorder,
    ) -> Option<Outcome> {
        let link = self
            .links
            .cache()
            .warm(domain, visitor.path())
            .filter(|link| !link.options().has_password_or_cap())?;
        self.links.check_live(&link).and_then(|()| self.follow(&link, visitor, recorder)).ok()
    }

    /// Any visit. `password` is what the visitor posted.
    pub async fn visit(
        &self,
        domain: DomainId,
        visitor: &impl Visitor,
        password: Option<String>,
        recorder: &ClickRecorder,
    ) -> Result<Outcome, Error> {
        let outcome = async {
            if let Some(path) = Code::previewed(visitor.path()) {
                return self.preview(domain, path, visitor).await;
            }
            let link = self.links.find(domain, visitor.path()).await?;
            match (self.enter(&link, visitor, password, recorder).await, &link.options().fallback_url) {
                (Err(Error::Expired | Error::Disabled | Error::UsedUp), Some(fallback)) => {
                    Ok(detour(self.send_to(Location::of(fallback).as_ref(), &link, visitor)?))
                }
                (outcome, _) => outcome,
            }
        };
        match outcome.await {
            Err(Error::NoSuchLink) => self.no_link(visitor),
            outcome => outcome,
        }
    }

    async fn enter(
        &self,
        link: &CachedLink,
        visitor: &impl Visitor,
        password: Option<String>,
        recorder: &ClickRecorder,
    ) -> Result<Outcome, Error> {
        self.links.check_live(link)?;
        let options = link.options();
        let intent = visitor.intent();
        if !options.has_password_or_cap() {
            return self.follow(link, visitor, recorder);
        }
        if intent == Intent::Prefetch {
            return Ok(Outcome::RefusePrefetch);
        }
        let mut agent = Agent::of(visitor.user_agent());
        let status = match (&options.password_hash, password) {
            (Some(hash), Some(password)) => {
                self.check_not_used_up(link).await?;
                self.guesses.check(link.target.id, visitor.address(), password, hash).await?;
                // Whoever knows the password is no crawler.
                agent.is_bot = false;
                303
            }
            (Some(_), None) => return self.check_not_used_up(link).await.map(|()| Outcome::AskPassword),
            (None, _) => checked_status(link, intent)?,
        };
        let (location, variant) = self.destination(link, visitor)?;
        let click = AcceptedVisit { link, visitor, intent, agent, variant };
        match options.max_clicks {
            Some(cap) if intent != Intent::Probe && !agent.is_bot => {
                self.links.take_click(link, cap).await?;
                recorder.count_in_stats_only(&click);
            }
            Some(_) => {
                self.check_not_used_up(link).await?;
                recorder.count(&click);
                return Ok(Outcome::HiddenFromBot);
            }
            None => recorder.count(&click),
        }
        Ok(Outcome::Redirect { status, location, may_be_cached: false })
    }

    /// For a live link with no password and no cap.
    fn follow(
        &self,
        link: &CachedLink,
        visitor: &impl Visitor,
        recorder: &ClickRecorder,
    ) -> Result<Outcome, Error> {
        let options = link.options();
        let intent = visitor.intent();
        if intent == Intent::Prefetch {
            return Ok(Outcome::RefusePrefetch);
        }
        let status = checked_status(link, intent)?;
        let (location, variant) = self.destination(link, visitor)?;
        recorder.count(&AcceptedVisit {
            link,
            visitor,
            intent,
            agent: Agent::of(visitor.user_agent()),
            variant,
        });
        let has_dates = link.expires_at.is_some() || options.starts_at.is_some();
        let may_be_cached = options.status.is_permanent() && !has_dates && !options.varies_by_visitor();
        Ok(Outcome::Redirect { status, location, may_be_cached })
    }

    fn destination<'a>(
        &self,
        link: &'a CachedLink,
        visitor: &impl Visitor,
    ) -> Result<(Bytes, Option<&'a Variant>), Error> {
        match routing::choose(link, visitor) {
            Some((url, variant)) => Ok((self.send_to(Location::of(url).as_ref(), link, visitor)?, variant)),
            None => Ok((self.send_to(link.location.as_ref(), link, visitor)?, None)),
        }
    }

    fn send_to(
        &self,
        location: Option<&Location>,
        link: &CachedLink,
        visitor: &impl Visitor,
    ) -> Result<Bytes, Error> {
        let location = location.ok_or(Error::UnusableDestination)?;
        if self.directory.is_blocked(location) {
            return Err(Error::Stopped);
        }
        Ok(if link.forward_query { forward(&location.text, visitor.query()) } else { location.text.clone() })
    }

    async fn check_not_used_up(&self, link: &CachedLink) -> Result<(), Error> {
        match link.options().max_clicks {
            Some(cap) if self.links.current(link).await?.clicks.people >= cap => Err(Error::UsedUp),
            _ => Ok(()),
        }
    }

    async fn preview(&self, domain: DomainId, path: &str, visitor: &impl Visitor) -> Result<Outcome, Error> {
        if visitor.intent() == Intent::Submit {
            return Err(READ_ONLY);
        }
        let link = self.links.find(domain, path).await?;
        self.links.check_live(&link)?;
        self.check_not_used_up(&link).await?;
        let options = link.options();
        let own = link.location.clone().ok_or(Error::UnusableDestination)?;
        let mut locations = Vec::new();
        // With variants, nobody gets the link's own URL.
        let own = options.variants.is_empty().then_some(own);
        for location in own.into_iter().chain(options.alternatives().filter_map(|url| Location::of(url))) {
            if !self.directory.is_blocked(&location) && !locations.contains(&location.text) {
                locations.push(location.text);
            }
        }
        if locations.is_empty() {
            return Err(Error::Stopped);
        }
        locations.retain(|_| !options.has_password_or_cap());
        let clicks = match link.workspace {
            // The page is still of use without the count, when the store is away.
            None => self.links.current(&link).await.ok().map(|link| link.clicks.people),
            Some(_) => None,
        };
        Ok(Outcome::Preview(Preview { locations, clicks, link }))
    }

    /// A tenant's host may send the visit elsewhere.
    pub fn no_link(&self, visitor: &impl Visitor) -> Result<Outcome, Error> {
        let tenant = self.directory.tenant(visitor.host()).ok_or(Error::NoSuchLink)?;
        self.directory.check_served(tenant.claim.workspace)?;
        let root_url = tenant.settings.root_url.as_ref().filter(|_| visitor.path().is_empty());
        let url = root_url.or(tenant.settings.not_found_url.as_ref()).ok_or(Error::NoSuchLink)?;
        // A `not_found_url` on this host may be missing itself, and would go round for ever.
        let is_here = |url: url::Url| {
            Host::of(&url).as_ref() == Some(&tenant.name)
                && url.path().strip_prefix('/') == Some(visitor.path())
        };
        match Location::of(url).filter(|_| !url.parse().is_ok_and(is_here)) {
            Some(location) if self.directory.is_blocked(&location) => Err(Error::Stopped),
            Some(location) => Ok(detour(location.text)),
            None => Err(Error::NoSuchLink),
        }
    }
}

const READ_ONLY: Error = Error::WrongMethod { allowed: "GET, HEAD" };

/// A link that keeps the method passes on a `POST` too.
fn checked_status(link: &CachedLink, intent: Intent) -> Result<u16, Error> {
    let status = link.options().status;
    if intent == Intent::Submit && !status.keeps_method() { Err(READ_ONLY) } else { Ok(status.code()) }
}

/// A redirect that is not a click.
fn detour(location: Bytes) -> Outcome {
    Outcome::Redirect { status: 302, location, may_be_cached: false }
}
