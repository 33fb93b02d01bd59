//! Redirects: what one may be, and writing one.

use std::sync::Arc;

use serde::Deserialize;
use url::{Position, Url};
use utoipa::ToSchema;

use super::{
    Draft, Map, MapError, Redirect,
    item::{Item, exact_key, path_key, redirect_key},
    resolve::SPLAT,
    view::View,
};
use crate::{
    error::Error,
    model::{
        Host, RedirectStatus,
        path::{self, LocalUrl},
    },
};

const GONE: u16 = 410;
const MAX_PAIRS: usize = 10;

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"from": "/blog/*", "to": "/news/:splat"}))]
pub struct RedirectInput {
    /// A path. It may have a query, or end in `/*`.
    pub from: String,
    /// A path or a whole URL, with `:splat` for what `*` matched. Leave it out for 410.
    pub to: Option<String>,
    /// 301 (the default), 302, 307, 308 or 410.
    pub status: Option<u16>,
}

impl Map<'_> {
    /// The path and query of a whole URL on this domain. Any other text is left as it is.
    pub fn local<'a>(&self, text: &'a str) -> &'a str {
        let rest =
            text.split_once("://").filter(|(scheme, _)| !scheme.contains('/')).map_or(text, |(_, rest)| rest);
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        match Host::parse(host) {
            Ok(host) if host == self.host && path.is_empty() => "/",
            Ok(host) if host == self.host => path,
            _ => text,
        }
    }

    pub fn parse_redirect(&self, input: &RedirectInput) -> Result<Redirect, Error> {
        let from = LocalUrl::parse(self.local(input.from.trim()))
            .map_err(|reason| Error::invalid("from", reason))?
            .text();
        let (path, query) = path::split(from);
        let is_wildcard = path.ends_with("/*");
        let fault = match () {
            () if from.contains('#') => Some("cannot have a #, since browsers do not send what follows it"),
            () if path.strip_suffix("/*").unwrap_or(path).contains('*') => {
                Some("can have * only at its end, after a slash")
            }
            () if is_wildcard && path != from => Some("cannot have both a * and a query"),
            () if query.split('&').count() > MAX_PAIRS => {
                Some("has more than the limit of 10 pairs in its query")
            }
            () => None,
        };
        fault.map_or(Ok(()), |reason| Err(Error::invalid("from", reason)))?;

        let status = input.status.unwrap_or(301);
        let to = match (input.to.as_deref().map(str::trim).filter(|to| !to.is_empty()), status) {
            (_, status) if status != GONE && !RedirectStatus::ALL.contains(&status) => {
                return Err(Error::invalid("status", "must be 301, 302, 307, 308 or 410"));
            }
            (None, GONE) => None,
            (Some(_), GONE) => return Err(Error::invalid("to", "must be empty with the status 410")),
            (None, _) => return Err(Error::invalid("to", "is required, unless the status is 410")),
            (Some(to), _) if to.contains(SPLAT) && !is_wildcard => {
                return Err(Error::invalid("to", "can have :splat only if from ends in /*"));
            }
            (Some(to), _) => Some(self.parse_target(to).map_err(|reason| Error::invalid("to", reason))?),
        };
        Ok(Redirect { from: from.to_owned(), to, status })
    }

    /// With no scheme, `hats.html` would pass for a host.
    fn parse_target(&self, to: &str) -> Result<String, String> {
        if to.starts_with('/') {
            return Ok(LocalUrl::parse(to)?.text().to_owned());
        }
        Url::parse(to)
            .map_err(|_| "must be a path that begins with a slash, or a URL that begins with https://")?;
        let destination = self.maps.tenants.destination(to, self.root).map_err(|error| error.to_string())?;
        // By the text, since a parser skips over a user name that a splat could turn into a host.
        let before_splat = to
            .split_once(SPLAT)
            .map(|(before, _)| Url::parse(before).ok().filter(|_| before.matches('/').count() > 2));
        if before_splat.is_some_and(|url| {
            url.is_none_or(|url| url[..Position::BeforePath] != destination.url()[..Position::BeforePath])
        }) {
            return Err("can have :splat only after the host and its slash".to_owned());
        }
        Ok(destination.text().to_owned())
    }

    /// The redirect as it is stored, and whether that is a change.
    pub async fn put_redirect(&self, input: &RedirectInput) -> Result<(Redirect, bool), Error> {
        let redirect = self.parse_redirect(input)?;
        let is_changed = self.change(async |draft| draft.put_redirect(redirect.clone()).await).await?;
        Ok((redirect, is_changed))
    }

    /// As [`Self::put_redirect`], but it takes the place of the redirect from `old`, if there is one.
    pub async fn replace_redirect(&self, old: &str, input: &RedirectInput) -> Result<Redirect, Error> {
        let key = redirect_key(old);
        let redirect = self.parse_redirect(input)?;
        let replace = async |draft: &mut Draft| {
            if key != redirect_key(&redirect.from) && draft.redirect(old).await?.is_some() {
                if draft.redirect(&redirect.from).await?.is_some() {
                    let reason = format_args!("{} has a redirect already", redirect.from);
                    return Err(Error::taken("from", reason).into());
                }
                draft.delete_redirect(&key).await?;
            }
            draft.put_redirect(redirect.clone()).await
        };
        self.change(replace).await?;
        Ok(redirect)
    }

    /// For each redirect, the entity that answers in its place.
    pub async fn overriding_entities(&self, redirects: &[Redirect]) -> Result<Vec<Option<Arc<str>>>, Error> {
        let look_up = async |view: &View| {
            let mut names = Vec::new();
            for Redirect { from, .. } in redirects {
                names.push(match view.get(&path_key(from)).await? {
                    Some(Item::Path(name, _)) if redirect_key(from) == exact_key(from) => {
                        view.entity(&name).await?.map(|entity| entity.name)
                    }
                    _ => None,
                });
            }
            Ok(names)
        };
        self.maps.read(self.domain, false, look_up).await
    }

    pub async fn redirect(&self, from: &str) -> Result<Redirect, Error> {
        let key = redirect_key(self.local(from.trim()));
        let found =
            self.maps.read(self.domain, true, async |view: &View| view.redirect_at(&key).await).await?;
        found.map(Arc::unwrap_or_clone).ok_or(Error::NoSuch("redirect"))
    }

    pub async fn delete_redirect(&self, from: &str) -> Result<(), Error> {
        let key = redirect_key(self.local(from.trim()));
        self.change(async |draft| draft.delete_redirect(&key).await).await
    }
}

impl Redirect {
    pub(super) fn is_wildcard(&self) -> bool {
        self.from.ends_with("/*")
    }

    pub(super) fn has_splat(&self) -> bool {
        self.to.as_ref().is_some_and(|to| to.contains(SPLAT))
    }

    /// Whether it is of use although it matches its own target, as `/blog/*` to `/blog/` is.
    pub(super) fn spares_its_target(&self) -> bool {
        self.only_mends() || self.is_wildcard() && !self.has_splat()
    }

    /// Whether it changes nothing but letter case or a trailing slash.
    pub(super) fn only_mends(&self) -> bool {
        let key = |url| exact_key(path::split(url).0);
        self.to.as_ref().is_some_and(|to| *to != self.from && key(to) == key(&self.from))
    }
}

impl Draft<'_> {
    pub async fn redirect(&self, from: &str) -> Result<Option<Arc<Redirect>>, MapError> {
        self.view.redirect_at(&redirect_key(from)).await
    }

    /// False if nothing changed. After a refusal the draft is as it was.
    pub async fn put_redirect(&mut self, redirect: Redirect) -> Result<bool, MapError> {
        let key = redirect_key(&redirect.from);
        let redirect = Arc::new(redirect);
        let old = self.view.redirect_at(&key).await?;
        // A redirect that is asked for replaces the automatic one from an entity's old path.
        let path = path_key(&redirect.from);
        let old_path = match self.view.get(&path).await? {
            Some(Item::Path(name, None))
                if key == exact_key(&redirect.from) && self.entity(&name).await?.is_some() =>
            {
                Some(path)
            }
            _ => None,
        };
        if old.as_ref() == Some(&redirect) && old_path.is_none() {
            return Ok(false);
        }
        self.check_room(self.size.total() + u64::from(old.is_none()))?;

        let mut edits = vec![(key, Some(Some(Item::Redirect(Arc::clone(&redirect)))))];
        edits.extend(old_path.map(|path| (path, Some(None))));
        if let Some(hops) = self.edit_unless_it_loops(&redirect, &mut edits).await? {
            return Err(Error::invalid("to", format_args!("this would close a loop: {hops}")).into());
        }
        self.size.redirects += u64::from(old.is_none());
        self.wildcards += u64::from(old.is_none() && redirect.is_wildcard());
        Ok(true)
    }

    async fn delete_redirect(&mut self, key: &str) -> Result<(), MapError> {
        let old = self.view.redirect_at(key).await?.ok_or(Error::NoSuch("redirect"))?;
        // It may have stood in front of a wildcard that leads back here.
        if let Some(hops) = self.edit_unless_it_loops(&old, &mut [(key.to_owned(), Some(None))]).await? {
            return Err(Error::invalid("from", format_args!("deleting it would leave a loop: {hops}")).into());
        }
        self.size.redirects -= 1;
        self.wildcards -= u64::from(old.is_wildcard());
        Ok(())
    }
}
