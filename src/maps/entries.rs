//! A map as a list of entries, for a file. Adding one never changes what a path of the map does.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Draft, Entity, MapError, Maps, Redirect,
    entities::path_taken,
    item::{Item, entity_key, exact_key, path_key, redirect_key},
    view::View,
};
use crate::{error::Error, model::DomainId};

pub enum MapEntry {
    Entity(Entity),
    /// An entity that takes `-2`, `-3` and so on after its name if that is in use.
    EntityWithSuffix(Entity),
    Redirect(Redirect),
    /// An entity's name, and a path that it had.
    OldPath(Arc<str>, Arc<str>),
    /// The name of an entity that has left the map, and its path then.
    LastPath(Arc<str>, Arc<str>),
}

impl MapEntry {
    /// In this order, no entry of a sound map stands in the way of another.
    pub fn turn(&self) -> u8 {
        match self {
            Self::Entity(_) | Self::EntityWithSuffix(_) => 0,
            Self::Redirect(redirect) if !redirect.is_wildcard() => 1,
            Self::Redirect(_) => 2,
            Self::OldPath(..) | Self::LastPath(..) => 3,
        }
    }
}

/// The last number that each family of entities has used.
#[derive(Default)]
pub struct NameSuffixes(HashMap<Arc<str>, u64>);

impl Draft<'_> {
    /// False if the map has it already.
    pub async fn add(&mut self, entry: &MapEntry, suffixes: &mut NameSuffixes) -> Result<bool, MapError> {
        match entry {
            MapEntry::Entity(entity) => self.add_entity(entity).await,
            MapEntry::EntityWithSuffix(entity) => {
                let name = self.name_in_family(entity, suffixes).await?;
                self.add_entity(&Entity { name, ..entity.clone() }).await
            }
            MapEntry::Redirect(redirect) => self.add_redirect(redirect).await,
            MapEntry::OldPath(name, path) => match self.view.get(&path_key(path)).await? {
                Some(Item::Path(holder, _)) if holder != *name => Err(path_taken(path, &holder).into()),
                known => Ok(self.set_if(known.is_none(), path_key(path), Item::Path(Arc::clone(name), None))),
            },
            MapEntry::LastPath(name, path) => {
                let is_new = self.view.get(&entity_key(name)).await?.is_none();
                Ok(self.set_if(is_new, entity_key(name), Item::Entity(Arc::clone(path), None)))
            }
        }
    }

    fn set_if(&mut self, is_new: bool, key: String, item: Item) -> bool {
        if is_new {
            self.set(key, Some(item));
        }
        is_new
    }

    async fn add_entity(&mut self, entity: &Entity) -> Result<bool, MapError> {
        let Entity { name, path, .. } = entity;
        if let Some(old) = self.entity(name).await? {
            let taken = || {
                Error::taken(
                    "entity",
                    format_args!("{name} is in the map already, from {} to {}", old.path, old.target),
                )
            };
            return if old.target == entity.target && path_key(&old.path) == path_key(path) {
                Ok(false)
            } else {
                Err(taken().into())
            };
        }
        self.check_no_old_path(path).await?;
        match self.view.redirect_at(&exact_key(path)).await? {
            Some(redirect) if !redirect.only_mends() => Err(redirect_exists(&redirect).into()),
            _ => self.put_entity(entity).await,
        }
    }

    async fn name_in_family(
        &self,
        entity: &Entity,
        suffixes: &mut NameSuffixes,
    ) -> Result<Arc<str>, MapError> {
        let is_of_family = |name: &str| {
            let rest = name.strip_prefix(&*entity.name);
            rest.is_some_and(|rest| {
                rest.is_empty() || rest.strip_prefix('-').is_some_and(|n| n.parse::<u64>().is_ok())
            })
        };
        if let Some(Item::Path(holder, Some(_))) = self.view.get(&path_key(&entity.path)).await?
            && is_of_family(&holder)
        {
            return Ok(holder);
        }
        let mut name = Arc::clone(&entity.name);
        while self.entity(&name).await?.is_some() {
            let number = suffixes.0.entry(Arc::clone(&entity.name)).or_insert(1);
            name = format!("{}-{}", entity.name, *number + 1).into();
            *number += u64::from(self.entity(&name).await?.is_some());
        }
        Ok(name)
    }

    async fn add_redirect(&mut self, redirect: &Redirect) -> Result<bool, MapError> {
        match self.redirect(&redirect.from).await? {
            Some(old) if old.to == redirect.to && old.status == redirect.status => return Ok(false),
            Some(old) => return Err(redirect_exists(&old).into()),
            None if redirect_key(&redirect.from) == exact_key(&redirect.from) => {
                self.check_no_old_path(&redirect.from).await?;
            }
            None => {}
        }
        self.put_redirect(redirect.clone()).await
    }

    async fn check_no_old_path(&self, path: &str) -> Result<(), MapError> {
        if let Some(Item::Path(name, None)) = self.view.get(&path_key(path)).await?
            && let Some(entity) = self.entity(&name).await?
        {
            let reason = format_args!("{path} is an earlier path of {name}, and leads to {}", entity.path);
            return Err(Error::taken("from", reason).into());
        }
        Ok(())
    }
}

fn redirect_exists(Redirect { from, to, status }: &Redirect) -> Error {
    let to = to.as_ref().map_or_else(String::new, |to| format!(" to {to}"));
    Error::taken("from", format_args!("{from} has a redirect already ({status}{to})"))
}

impl Maps {
    /// A page of entries whose keys come after `after`, and the key to go on from.
    pub async fn entries_after(
        &self,
        domain: DomainId,
        after: &str,
    ) -> Result<(Vec<MapEntry>, Option<String>), Error> {
        let read = async |view: &View| {
            let mut place = view.head.place_of(after);
            while let Some(page) = view.page(place).await? {
                let rest = &page[page.partition_point(|(key, _)| **key <= *after)..];
                if let Some((last, _)) = rest.last() {
                    let entries = rest.iter().filter_map(|(key, item)| entry(&key[1..], item));
                    return Ok((entries.collect(), Some(last.to_string())));
                }
                place += 1;
            }
            Ok((Vec::new(), None))
        };
        self.read(domain, after.is_empty(), read).await
    }
}

/// `name` is the item's key without its kind.
fn entry(name: &str, item: &Item) -> Option<MapEntry> {
    Some(match item.clone() {
        Item::Entity(path, Some(target)) => MapEntry::Entity(Entity { name: name.into(), path, target }),
        Item::Entity(path, None) => MapEntry::LastPath(name.into(), path),
        Item::Path(_, Some(_)) => return None,
        Item::Path(entity, None) => MapEntry::OldPath(entity, unfolded(name).into()),
        Item::Redirect(redirect) => MapEntry::Redirect(Arc::unwrap_or_clone(redirect)),
    })
}

/// A path that folds to this key.
fn unfolded(key: &str) -> String {
    let path = key.replace('%', "%25").replace('?', "%3F").replace('#', "%23").replace('\\', "%5C");
    if path.ends_with(|last: char| last != '/' && !last.is_whitespace()) { path } else { format!("{path}/") }
}
