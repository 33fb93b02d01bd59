//! What a map does with a request. The proxy, the middleware and the API all ask here.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;

use super::{
    Map, MapError, Maps, Redirect,
    item::{Item, PAIR_MARK, WILDCARD_MARK, entity_key, exact_key, pair, path_key, sorted_pairs},
    view::View,
};
use crate::{
    error::Error,
    model::{DomainId, Location, forward, path},
};

pub(super) const SPLAT: &str = ":splat";
/// Of a request. Further ones are carried along, but not matched.
const MAX_PAIRS: usize = 64;
const MAX_SEGMENTS: usize = 64;
/// Browsers give up here, so a longer chain is as bad as a loop.
pub(super) const MAX_HOPS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// To this path and query, inside the site.
    Rewrite(String),
    Redirect {
        status: u16,
        location: Bytes,
    },
    Gone,
}

/// A request's path and query as they were sent, and how to read the map for it.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub path: &'a str,
    pub query: &'a str,
    pub trial: Option<Trial>,
}

/// The ways in which a redirect is tried for loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trial {
    /// A redirect fires on its own target too, unless it is meant to pass over that.
    Strict,
    /// As if every entity had left, since a sync cannot be refused for the redirects that it uncovers.
    WithoutEntities,
    /// As for a visitor, but with no look ahead of its own.
    Ahead,
}

impl View<'_> {
    pub async fn resolve(&self, request: Request<'_>) -> Result<Option<Action>, MapError> {
        let has_redirects = self.head.redirects > 0 || !self.changes.is_empty();
        let mut key = exact_key(request.path);
        // Once one redirect is passed over, those behind it must not lead back into its loop.
        let mut is_wary = false;
        if has_redirects
            && !request.query.is_empty()
            && let Some(action) = Box::pin(self.by_query(&key, request)).await?
        {
            if self.ends(&action, request).await? {
                return Ok(Some(action));
            }
            is_wary = true;
        }
        let mut departed = None;
        if request.trial != Some(Trial::WithoutEntities)
            && let Some(Item::Path(name, target)) = self.get(&path_key(request.path)).await?
        {
            if let Some(target) = target {
                return Ok(Some(Action::Rewrite(with_query(&path::escape(&target), request.query))));
            }
            // An old path knows its entity and not the next path, so any number of renames is one hop.
            match self.get(&entity_key(&name)).await? {
                Some(Item::Entity(path, Some(_))) => return Ok(Some(redirect(301, &path, request.query))),
                Some(Item::Entity(last, None)) => departed = Some(exact_key(&last)),
                _ => {}
            }
        }
        if !has_redirects {
            return Ok(None);
        }
        let exact = async |key: &str| {
            Ok::<_, MapError>(
                self.redirect_at(key).await?.and_then(|rule| rule.fire(request, request.query, "")),
            )
        };
        if let Some(action) = exact(&key).await?
            && (!is_wary || self.ends(&action, request).await?)
        {
            return Ok(Some(action));
        }
        // The earlier paths of an entity that has left go where its last one does.
        if let Some(last) = departed
            && let Some(action) = exact(&last).await?
        {
            if self.ends(&action, request).await? {
                return Ok(Some(action));
            }
            is_wary = true;
        }
        if self.head.wildcards == 0 && self.changes.is_empty() {
            return Ok(None);
        }
        // Folding keeps the slashes, so the key's segments are the path's.
        let cuts: Vec<_> =
            key.match_indices('/').map(|(at, _)| at).chain([key.len()]).take(MAX_SEGMENTS).collect();
        for (depth, end) in cuts.into_iter().enumerate().rev() {
            key.truncate(end);
            key.push(WILDCARD_MARK);
            let splat = request.path.splitn(depth + 2, '/').nth(depth + 1).unwrap_or("");
            if let Some(rule) = self.redirect_at(&key).await?
                && let Some(action) = rule.fire(request, request.query, splat)
            {
                if !is_wary && !rule.has_splat() || self.ends(&action, request).await? {
                    return Ok(Some(action));
                }
                is_wary = true;
            }
        }
        Ok(None)
    }

    /// A sync cannot be refused for a loop that it closes, and an import cannot look for every one. Such
    /// a loop needs a query, a splat or the earlier path of an entity that has left, so those look ahead.
    async fn ends(&self, action: &Action, request: Request<'_>) -> Result<bool, MapError> {
        if request.trial.is_some() {
            return Ok(true);
        }
        let mut next = Some(action.clone());
        for _ in 0..MAX_HOPS {
            let Some(Action::Redirect { location, .. }) = next else {
                return Ok(true);
            };
            let Some((path, query)) = self.local(&location).map(path::split) else {
                return Ok(true);
            };
            next = Box::pin(self.resolve(Request { path, query, trial: Some(Trial::Ahead) })).await?;
        }
        Ok(false)
    }

    pub async fn redirect_at(&self, key: &str) -> Result<Option<Arc<Redirect>>, MapError> {
        Ok(match self.get(key).await? {
            Some(Item::Redirect(redirect)) => Some(redirect),
            _ => None,
        })
    }

    /// The redirect whose pairs are all in the request, and of those the one with the most.
    async fn by_query(&self, key: &str, request: Request<'_>) -> Result<Option<Action>, MapError> {
        let mut pairs = None;
        let mut best = None;
        // Each is the start of a key, how many of the sorted pairs it has passed, and how many it has.
        let mut open = vec![(key.to_owned(), 0, 0)];
        while let Some((start, passed, depth)) = open.pop() {
            if self.next(&format!("{start}{PAIR_MARK}"), "").await?.is_none() {
                continue;
            }
            let pairs: &Vec<_> = pairs.get_or_insert_with(|| sorted_pairs(request.query));
            for (place, pair) in pairs.iter().enumerate().take(MAX_PAIRS).skip(passed) {
                let key = format!("{start}{PAIR_MARK}{pair}");
                if let Some(rule) = self
                    .redirect_at(&key)
                    .await?
                    .filter(|_| best.as_ref().is_none_or(|(most, _)| depth > *most))
                {
                    best = Some((depth, rule));
                }
                open.push((key, place + 1, depth + 1));
            }
        }
        Ok(best.and_then(|(_, rule)| {
            let matched = sorted_pairs(path::split(&rule.from).1);
            let rest: Vec<_> =
                request.query.split('&').filter(|text| !matched.contains(&pair(text))).collect();
            rule.fire(request, &rest.join("&"), "")
        }))
    }
}

impl Redirect {
    /// `None` for a request that is at the target already.
    fn fire(&self, request: Request, carried: &str, splat: &str) -> Option<Action> {
        let Some(to) = &self.to else {
            return Some(Action::Gone);
        };
        let action = match to.split_once(SPLAT).filter(|_| self.is_wildcard()) {
            Some((before, _)) if before.contains('?') => redirect(
                self.status,
                &to.replace(SPLAT, &splat.replace('&', "%26").replace('+', "%2B")),
                carried,
            ),
            Some(_) => redirect(self.status, &to.replace(SPLAT, splat), carried),
            None => redirect(self.status, to, carried),
        };
        let is_there = matches!(&action, Action::Redirect { location, .. } if str::from_utf8(location).is_ok_and(|location| {
            let (path, query) = path::split(location);
            query == request.query && path::decode(path) == path::decode(request.path)
        }));
        (!is_there || request.trial == Some(Trial::Strict) && !self.spares_its_target()).then_some(action)
    }
}

fn redirect(status: u16, to: &str, query: &str) -> Action {
    let location = match to.strip_prefix('/') {
        // A splat that begins with a slash must not make `//host`.
        Some(rest) => format!("/{}", path::escape(rest.trim_start_matches('/'))).into(),
        None => match Location::of(&path::escape_bare_percents(to)) {
            Some(location) => location.text,
            None => return Action::Gone,
        },
    };
    Action::Redirect { status, location: forward(&location, query) }
}

fn with_query(target: &str, query: &str) -> String {
    match query {
        "" => target.to_owned(),
        _ => format!("{target}{}{query}", if target.contains('?') { '&' } else { '?' }),
    }
}

impl Maps {
    /// `None` unless memory alone can tell.
    pub fn resolve_warm(&self, domain: DomainId, path: &str, query: &str) -> Option<Option<Action>> {
        let head = self.pages.held_head(domain)?;
        // Queries seldom repeat, and would only push paths out.
        if query.is_empty()
            && let Some(action) = self.recent.get(domain, path, &head)
        {
            return Some(self.unless_blocked(action));
        }
        let view = View::new(self, domain, head, false);
        let action = view.resolve(Request { path, query, trial: None }).now_or_never()?.ok()?;
        if query.is_empty() {
            self.recent.insert(domain, path, &view.head, action.clone());
        }
        Some(self.unless_blocked(action))
    }

    pub async fn resolve(&self, domain: DomainId, path: &str, query: &str) -> Result<Option<Action>, Error> {
        match self.resolve_warm(domain, path, query) {
            Some(action) => Ok(action),
            None => Box::pin(self.resolve_anew(domain, path, query)).await,
        }
    }

    async fn resolve_anew(&self, domain: DomainId, path: &str, query: &str) -> Result<Option<Action>, Error> {
        let resolve = async |view: &View| view.resolve(Request { path, query, trial: None }).await;
        Ok(self.unless_blocked(self.read(domain, false, resolve).await?))
    }

    /// For each path, whether an entity or an exact redirect has it.
    pub async fn have_paths(&self, domain: DomainId, paths: &[String]) -> Result<Vec<bool>, Error> {
        let check = async |view: &View| {
            let mut answers = Vec::with_capacity(paths.len());
            for path in paths {
                let is_an_entitys = match view.get(&path_key(path)).await? {
                    Some(Item::Path(name, _)) => {
                        matches!(view.get(&entity_key(&name)).await?, Some(Item::Entity(_, Some(_))))
                    }
                    _ => false,
                };
                answers.push(is_an_entitys || view.redirect_at(&exact_key(path)).await?.is_some());
            }
            Ok(answers)
        };
        self.read(domain, true, check).await
    }

    fn unless_blocked(&self, action: Option<Action>) -> Option<Action> {
        match &action {
            Some(Action::Redirect { location, .. }) if !location.starts_with(b"/") => {
                let location = str::from_utf8(location).ok().and_then(Location::of);
                if location.is_some_and(|location| self.tenants.directory().is_blocked(&location)) {
                    Some(Action::Gone)
                } else {
                    action
                }
            }
            _ => action,
        }
    }
}

impl Map<'_> {
    /// For a path as a person or a program gives it, with or without a query.
    pub async fn resolve(&self, url: &str) -> Result<Option<Action>, Error> {
        let url = path::escape(self.local(url.trim()));
        if !url.starts_with('/') {
            return Err(Error::invalid("path", "must begin with a slash"));
        }
        let (path, query) = path::split(&url);
        // Not remembered: until the domain is verified, a redirect to it seems to leave it.
        self.maps.resolve_anew(self.domain, path, query).await
    }
}
