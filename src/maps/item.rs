//! What a map is made of, and the key that each item is sorted by.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use crate::model::path;

pub(super) const ENTITIES: &str = "e";
const PATHS: &str = "p";
pub(super) const REDIRECTS: &str = "r";

/// These cannot be in a folded path, which keeps control characters escaped.
pub(super) const PAIR_MARK: char = '\u{1}';
pub(super) const WILDCARD_MARK: char = '\u{2}';

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Item {
    /// Under a name: the entity's last path as it was written, and its target unless it has left the map.
    #[serde(rename = "e")]
    Entity(Arc<str>, Option<Arc<str>>),
    /// Under a path: the last entity to have had it, and the target while it still has.
    #[serde(rename = "p")]
    Path(Arc<str>, Option<Arc<str>>),
    #[serde(rename = "r")]
    Redirect(Arc<Redirect>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Redirect {
    pub from: String,
    /// `null` for 410.
    #[schema(required)]
    pub to: Option<String>,
    pub status: u16,
}

impl Item {
    /// Roughly, with its key and allocations.
    pub fn bytes(&self, key: &str) -> usize {
        let texts = match self {
            Self::Entity(text, target) | Self::Path(text, target) => {
                text.len() + target.as_deref().map_or(0, str::len)
            }
            Self::Redirect(redirect) => {
                size_of::<Redirect>() + redirect.from.len() + redirect.to.as_deref().map_or(0, str::len)
            }
        };
        128 + key.len() + texts
    }
}

pub(super) fn entity_key(name: &str) -> String {
    format!("{ENTITIES}{name}")
}

fn folded(kind: &str, path: &str) -> String {
    let mut key = String::with_capacity(path.len() + 2);
    key.push_str(kind);
    path::fold_onto(&mut key, path);
    key
}

pub(super) fn path_key(path: &str) -> String {
    folded(PATHS, path)
}

/// Of the redirect with exactly this path and no query.
pub(super) fn exact_key(path: &str) -> String {
    folded(REDIRECTS, path)
}

/// A redirect with a query sorts under its path and then its pairs, so a request finds it pair by pair.
pub(super) fn redirect_key(from: &str) -> String {
    let (path, query) = path::split(from);
    match path.strip_suffix("/*") {
        Some(prefix) => format!("{}{WILDCARD_MARK}", exact_key(&format!("{prefix}/"))),
        None => {
            sorted_pairs(query).iter().fold(exact_key(path), |key, pair| format!("{key}{PAIR_MARK}{pair}"))
        }
    }
}

/// One `key=value` of a query as it is compared: as the site's server would read it.
pub(super) fn pair(text: &str) -> String {
    let (key, value) = form_urlencoded::parse(text.as_bytes()).next().unwrap_or_default();
    format!("{}={}", key.escape_debug(), value.escape_debug())
}

pub(super) fn sorted_pairs(query: &str) -> Vec<String> {
    let mut pairs: Vec<_> = query.split('&').filter(|text| !text.is_empty()).map(pair).collect();
    pairs.sort();
    pairs.dedup();
    pairs
}
