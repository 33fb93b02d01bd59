//! The operator's view of any link, and bans.
//!
//! A ban is a mark on the link, which visits see, and an entry in a list. The list outlives a
//! custom domain's links, so deleting the domain and claiming it again frees no banned code.

use std::fmt::Display;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    error::Error,
    links::{Links, Report},
    model::{Code, DomainId, Host, Link, LinkKey, Origin, now},
    store::{Collection, StoreError, StoreResult, Table},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ban {
    /// As the operator gave it.
    pub short_url: String,
    pub code: Code,
    pub created_at: Timestamp,
}

/// A short URL as an abuse report has it, or `/code` for the root.
struct Address {
    host: Option<Host>,
    codes: Vec<Code>,
}

impl Address {
    fn parse(text: &str) -> Result<Self, Error> {
        let url = Url::parse(text)
            .ok()
            .filter(Url::has_host)
            .or_else(|| Url::parse(&format!("http://{text}")).ok());
        let (host, path) = match &url {
            Some(url) if !text.starts_with('/') => (Host::of(url), url.path()),
            _ => (None, text),
        };
        let path = path.strip_prefix('/').unwrap_or("");
        let codes = Code::candidates_for_path(Code::previewed(path).unwrap_or(path));
        if codes.is_empty() {
            return Err(Error::invalid("link", "must be a whole short URL, or /code for the root"));
        }
        Ok(Self { host, codes })
    }
}

/// In lower case, because a link under that form would answer the banned one's visits.
fn list_key(place: impl Display, code: &Code) -> String {
    format!("{place}/{}", code.as_str().to_lowercase())
}

fn list_key_of(link: &Link) -> String {
    match &link.details.host {
        Some(host) => list_key(host, &link.key.code),
        None => list_key(link.key.domain.0, &link.key.code),
    }
}

impl Links {
    fn ban_list(&self) -> Table<'_, Vec<Ban>> {
        Table::new(&*self.store, Collection::plain("bans"))
    }

    /// Whichever link a visit to `short_url` would find, in whatever state.
    pub async fn find_by_short_url(&self, short_url: &str, root: &Origin) -> Result<Link, Error> {
        let Address { host, codes } = Address::parse(short_url.trim())?;
        // Not "any other host": a slip must not hit the root's link of that code.
        let domain = match host.filter(|host| !host.is_loopback() && host != root.host()) {
            None => DomainId::ROOT,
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

    pub async fn ban(&self, short_url: &str, root: &Origin) -> Result<Link, Error> {
        let link = self.mark(short_url, true, root).await?;
        let ban =
            Ban { short_url: short_url.trim().to_owned(), code: link.key.code.clone(), created_at: now() };
        self.relist(&list_key_of(&link), &link.key.code, Some(ban)).await?;
        self.dismiss_reports(&Report::id(&link)).await?;
        Ok(link)
    }

    /// `None` if the link went with its domain, and only its code was still barred.
    pub async fn unban(&self, short_url: &str, root: &Origin) -> Result<Option<Link>, Error> {
        let Address { host, codes } = Address::parse(short_url.trim())?;
        match (self.mark(short_url, false, root).await, host) {
            (Ok(link), _) => self
                .relist(&list_key_of(&link), &link.key.code, None)
                .await
                .map(|()| Some(link))
                .map_err(Into::into),
            (Err(error @ (Error::NoSuchLink | Error::Invalid { .. })), Some(host)) => {
                let key = list_key(host, &codes[0]);
                self.ban_list().get(&key).await?.ok_or(error)?;
                Ok(self.ban_list().remove(&key).await.map(|()| None)?)
            }
            (Err(error), _) => Err(error),
        }
    }

    pub async fn bans(&self) -> Result<Vec<Ban>, Error> {
        Ok(self.ban_list().values("").await?.concat())
    }

    /// For each new link, whether its code was banned on its custom domain, under any claim.
    pub(in crate::links) async fn barred(&self, links: &[&Link]) -> StoreResult<Vec<bool>> {
        let is_custom = |link: &&&Link| link.details.host.is_some();
        let keys: Vec<_> = links.iter().filter(is_custom).map(|link| list_key_of(link)).collect();
        let mut found = self.ban_list().get_many(&keys).await?.into_iter();
        Ok(links.iter().map(|link| is_custom(&link) && found.next().flatten().is_some()).collect())
    }

    async fn mark(&self, short_url: &str, banned: bool, root: &Origin) -> Result<Link, Error> {
        loop {
            let old = self.find_by_short_url(short_url, root).await?;
            let mut new = old.revised();
            new.details.options.banned = banned;
            if self.replace(&old, &new).await? {
                return Ok(new);
            }
        }
    }

    async fn relist(&self, key: &str, code: &Code, ban: Option<Ban>) -> StoreResult<()> {
        let change = |bans: Option<Vec<Ban>>| {
            let others = bans.into_iter().flatten().filter(|other| other.code != *code);
            Ok::<_, StoreError>(
                Some(others.chain(ban.clone()).collect::<Vec<_>>()).filter(|bans| !bans.is_empty()),
            )
        };
        self.ban_list().update(key, change).await.map(drop)
    }
}
