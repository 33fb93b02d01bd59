//! Listing and searching a map, in the order of its keys.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use tokio::time::Instant;

use super::{
    Entity, Map, Redirect,
    item::{ENTITIES, Item, REDIRECTS},
    view::View,
};
use crate::{error::Error, model::path};

const SEARCH_TIME: Duration = Duration::from_secs(2);

pub struct Listing<T> {
    pub items: Vec<T>,
    /// The cursor to go on from. A search that ran out of time has one too.
    pub next: Option<String>,
}

impl Map<'_> {
    /// By name. `text` is part of a name, a path or a target, in any letter case.
    pub async fn entities(&self, text: &str, cursor: &str, limit: u16) -> Result<Listing<Entity>, Error> {
        let has_text = matcher(text);
        let pick = |name: &str, item: &Item| match item {
            Item::Entity(path, Some(target)) if has_text([name, path, target]) => Entity::of(name, item),
            _ => None,
        };
        self.list(ENTITIES, cursor, limit, pick).await
    }

    /// By source. `text` is part of a source or a target, in any letter case.
    pub async fn redirects(&self, text: &str, cursor: &str, limit: u16) -> Result<Listing<Redirect>, Error> {
        let has_text = matcher(text);
        let pick = |_: &str, item: &Item| match item {
            Item::Redirect(one) if has_text([&one.from, one.to.as_deref().unwrap_or(""), ""]) => {
                Some(Redirect::clone(one))
            }
            _ => None,
        };
        self.list(REDIRECTS, cursor, limit, pick).await
    }

    async fn list<T>(
        &self,
        kind: &str,
        cursor: &str,
        limit: u16,
        pick: impl Fn(&str, &Item) -> Option<T>,
    ) -> Result<Listing<T>, Error> {
        let after =
            BASE64_URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let after = after.ok_or_else(|| Error::invalid("cursor", "is not a next_cursor of this list"))?;
        let list = async |view: &View| {
            let start = Instant::now();
            let mut items = Vec::new();
            let mut last = None;
            let mut place = view.head.place_of(after.as_str().max(kind));
            'pages: while let Some(page) = view.page(place).await? {
                for (key, item) in page.iter().filter(|(key, _)| **key > *after && **key >= *kind) {
                    let Some(name) = key.strip_prefix(kind) else {
                        break 'pages;
                    };
                    let picked = pick(name, item);
                    if picked.is_some() && items.len() == usize::from(limit)
                        || start.elapsed() > SEARCH_TIME && last.is_some()
                    {
                        return Ok(Listing {
                            items,
                            next: last.map(|key: Box<str>| BASE64_URL_SAFE_NO_PAD.encode(&*key)),
                        });
                    }
                    items.extend(picked);
                    last = Some(key.clone());
                }
                place += 1;
                tokio::task::yield_now().await;
            }
            Ok(Listing { items, next: None })
        };
        self.maps.read(self.domain, true, list).await
    }
}

fn matcher(text: &str) -> impl Fn([&str; 3]) -> bool {
    let wanted = path::decode(text.trim()).to_lowercase();
    move |texts| {
        wanted.is_empty() || texts.iter().any(|text| path::decode(text).to_lowercase().contains(&wanted))
    }
}
