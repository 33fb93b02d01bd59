//! The answers that a map gives to a request.

use bytes::Bytes;

use crate::model::{Location, forward_query, path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// The site serves this path and query instead. The visitor's URL does not change.
    Rewrite(String),
    Redirect {
        status: u16,
        location: Bytes,
    },
    /// The answer is 410 Gone.
    Gone,
}

impl Action {
    /// A rewrite to an entity's target, with the request's query appended.
    pub(super) fn rewrite(target: &str, query: &str) -> Self {
        let target = path::escape(target);
        if query.is_empty() {
            return Self::Rewrite(target.into_owned());
        }
        let separator = if target.contains('?') { '&' } else { '?' };
        Self::Rewrite(format!("{target}{separator}{query}"))
    }

    /// A redirect to a path or a full URL, with `query` forwarded. An unusable URL gives [`Self::Gone`].
    pub(super) fn redirect(status: u16, to: &str, query: &str) -> Self {
        let location = match to.strip_prefix('/') {
            // A splat that begins with a slash must not make `//host`, which a browser reads as another site.
            Some(rest) => format!("/{}", path::escape(rest.trim_start_matches('/'))).into(),
            None => match Location::of(&path::escape_bare_percents(to)) {
                Some(location) => location.text,
                None => return Self::Gone,
            },
        };
        Self::Redirect { status, location: forward_query(&location, query) }
    }

    /// Whether this is a redirect to the given path and query. Letter case and a trailing slash count here.
    pub(super) fn redirects_to(&self, path: &str, query: &str) -> bool {
        let Self::Redirect { location, .. } = self else { return false };
        let Ok(location) = str::from_utf8(location) else { return false };
        let (location_path, location_query) = path::split(location);
        location_query == query && path::decode(location_path) == path::decode(path)
    }
}
