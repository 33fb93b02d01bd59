//! Entities: a public path that is rewritten to a route inside the site.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    Draft, Fault, Map, Maps, RedirectInput,
    item::{ENTITIES, Item, entity_key, path_key},
    view::View,
};
use crate::{
    error::Error,
    model::{DomainId, path::LocalUrl},
};

const MAX_NAME_CHARS: usize = 200;
/// Between them, the thread serves its other requests.
const ROWS_AT_ONCE: usize = 1000;

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EntityInput {
    #[schema(example = "product-42")]
    pub entity: String,
    #[schema(example = "/blue-widget/SKU12345/p/")]
    pub path: String,
    #[schema(example = "/catalog/product/42")]
    pub target: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entity {
    pub name: Arc<str>,
    pub path: Arc<str>,
    pub target: Arc<str>,
}

impl EntityInput {
    pub fn parse(&self) -> Result<Entity, Error> {
        let name = self.entity.trim();
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
            return Err(Error::invalid(
                "entity",
                format_args!("must have 1 to {MAX_NAME_CHARS} characters on one line"),
            ));
        }
        let path = LocalUrl::parse(&self.path).map_err(|reason| Error::invalid("path", reason))?;
        if path.path() != path.text() {
            return Err(Error::invalid(
                "path",
                "cannot have a query or a #. Write a literal one as %3F or %23",
            ));
        }
        let target = LocalUrl::parse(&self.target).map_err(|reason| Error::invalid("target", reason))?;
        if target.text().contains('#') {
            return Err(Error::invalid("target", "cannot have a #, which never reaches a server"));
        }
        Ok(Entity { name: name.into(), path: path.text().into(), target: target.text().into() })
    }
}

impl View<'_> {
    pub async fn entity(&self, name: &str) -> Result<Option<Entity>, Fault> {
        Ok(match self.get(&entity_key(name)).await? {
            Some(Item::Entity(path, Some(target))) => Some(Entity { name: name.into(), path, target }),
            _ => None,
        })
    }
}

/// What a replacement of all entities did.
#[derive(Debug, Default)]
pub struct Replaced {
    pub written: u64,
    pub removed: u64,
    /// The place of each row that was left out, and why.
    pub faults: Vec<(usize, Error)>,
}

/// The entities that a replacement leaves as they are, because their rows are faulty.
#[derive(Default)]
pub(super) struct Kept {
    pub names: Vec<String>,
    /// How the name of a row that has none would begin. It may be any such entity that no other row gives.
    pub starts: HashSet<String>,
}

pub(super) fn given_twice(name: &str) -> Error {
    Error::taken("entity", format_args!("{name} is in an earlier row too"))
}

pub(super) fn path_taken(path: &str, holder: &str) -> Error {
    Error::taken("path", format_args!("{path} is the path of {holder}"))
}

impl Draft<'_> {
    pub async fn entity(&self, name: &str) -> Result<Option<Entity>, Fault> {
        self.view.entity(name).await
    }

    /// False if nothing changed.
    pub async fn put_entity(&mut self, entity: &Entity) -> Result<bool, Fault> {
        let old = self.entity(&entity.name).await?;
        if old.as_ref() == Some(entity) {
            return Ok(false);
        }
        if let Some(Item::Path(holder, Some(_))) = self.view.get(&path_key(&entity.path)).await?
            && holder != entity.name
        {
            return Err(path_taken(&entity.path, &holder).into());
        }
        match old {
            Some(old) => self.take_out(&old),
            None => self.check_room(self.size.total() + 1)?,
        }
        self.place(entity);
        Ok(true)
    }

    /// Takes an entity out, and leaves all the paths that it has had to `heir`.
    async fn bequeath(&mut self, old: &Entity, heir: &Arc<str>) -> Result<(), Fault> {
        self.take_out(old);
        self.set(entity_key(&old.name), None);
        // Nothing lists an entity's earlier paths.
        self.load_whole().await?;
        for place in 0..self.view.head.pages.len() {
            for (key, item) in self.view.page(place).await?.unwrap_or_default().iter() {
                if matches!(item, Item::Path(name, _) if *name == old.name) {
                    self.set(key.to_string(), Some(Item::Path(Arc::clone(heir), None)));
                }
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Its path still names it, so that the path is found again wherever the entity goes.
    fn take_out(&mut self, Entity { name, path, .. }: &Entity) {
        self.set(path_key(path), Some(Item::Path(Arc::clone(name), None)));
        self.set(entity_key(name), Some(Item::Entity(Arc::clone(path), None)));
        self.size.entities -= 1;
    }

    fn place(&mut self, Entity { name, path, target }: &Entity) {
        self.set(path_key(path), Some(Item::Path(Arc::clone(name), Some(Arc::clone(target)))));
        self.set(entity_key(name), Some(Item::Entity(Arc::clone(path), Some(Arc::clone(target)))));
        self.size.entities += 1;
    }

    /// Makes the entities those of `rows`. One that is `kept`, whose rows differ, or whose row wants a
    /// path that another has, stays as it is. Unless it is forced, `how_to_force` is for the refusal.
    pub(super) async fn replace_entities(
        &mut self,
        rows: &[Entity],
        kept: &Kept,
        how_to_force: Option<&str>,
    ) -> Result<Replaced, Fault> {
        self.load_whole().await?;
        let mut old = HashMap::default();
        for place in 0..self.view.head.pages.len() {
            for (key, item) in self.view.page(place).await?.unwrap_or_default().iter() {
                if let (Item::Entity(path, Some(target)), Some(name)) = (item, key.strip_prefix(ENTITIES)) {
                    let name = Arc::<str>::from(name);
                    old.insert(
                        Arc::clone(&name),
                        Entity { name, path: Arc::clone(path), target: Arc::clone(target) },
                    );
                }
            }
            tokio::task::yield_now().await;
        }
        let (wanted, faults) = settle(rows, kept, &old).await;

        let (before, after) = (old.len(), wanted.len());
        if let Some(force) = how_to_force
            && (after == 0 || after * 2 < before)
        {
            let left = if after == 0 {
                "empty".to_owned()
            } else {
                format!("with {after} of its {before} entities")
            };
            return Err(Error::invalid(
                "entities",
                format_args!("this would leave the map {left}. Add {force} if that is meant"),
            )
            .into());
        }
        self.check_room(after as u64 + self.size.redirects)?;
        let mut outcome = Replaced { faults, ..Replaced::default() };
        // All leave before any arrives, since two may trade paths.
        for entity in old.values().filter(|entity| wanted.get(&*entity.name) != Some(entity)) {
            outcome.removed += u64::from(!wanted.contains_key(&*entity.name));
            self.take_out(entity);
        }
        for entity in wanted.values().filter(|entity| old.get(&entity.name) != Some(entity)) {
            outcome.written += 1;
            self.place(entity);
            pause(outcome.written as usize).await;
        }
        Ok(outcome)
    }
}

pub(super) async fn pause(rows_done: usize) {
    if rows_done.is_multiple_of(ROWS_AT_ONCE) {
        tokio::task::yield_now().await;
    }
}

/// The entities that the map will have, by name, and the rows that cannot go in.
async fn settle<'a>(
    rows: &'a [Entity],
    kept: &Kept,
    old: &'a HashMap<Arc<str>, Entity>,
) -> (HashMap<&'a str, &'a Entity>, Vec<(usize, Error)>) {
    let (mut faults, mut first) = (Vec::new(), HashMap::<&str, usize>::default());
    let mut faulty: HashSet<_> = kept.names.iter().map(String::as_str).collect();
    for (place, row) in rows.iter().enumerate() {
        if rows[*first.entry(&row.name).or_insert(place)] != *row {
            faults.push((place, given_twice(&row.name)));
            faulty.insert(&row.name);
        }
    }
    first.retain(|name, _| !faulty.contains(name));
    // Who has each path, and the row that it comes from. Those that keep their path come first.
    let mut holders = HashMap::<String, (&Entity, Option<usize>)>::default();
    let is_kept = |name: &str| {
        faulty.contains(name)
            || kept.starts.iter().any(|start| name.starts_with(start)) && !first.contains_key(name)
    };
    let mut staying: Vec<_> = old.values().filter(|entity| is_kept(&entity.name)).collect();
    let stays_put = |row: &Entity| old.get(&row.name).is_some_and(|old| old.path == row.path);
    let firsts = || rows.iter().enumerate().filter(|(place, row)| first.get(&*row.name) == Some(place));
    for (place, row) in
        firsts().filter(|(_, row)| stays_put(row)).chain(firsts().filter(|(_, row)| !stays_put(row)))
    {
        let (holder, _) = *holders.entry(path_key(&row.path)).or_insert((row, Some(place)));
        if holder.name != row.name {
            faults.push((place, path_taken(&row.path, &holder.name)));
            staying.extend(old.get(&row.name));
        }
        pause(place).await;
    }
    // An entity that stays holds its old path, which may put out a further row.
    let mut seen = HashSet::default();
    while let Some(entity) = staying.pop() {
        if seen.insert(&entity.name)
            && let Some((row, Some(place))) = holders.insert(path_key(&entity.path), (entity, None))
        {
            faults.push((place, path_taken(&row.path, &entity.name)));
            staying.extend(old.get(&row.name));
        }
    }
    faults.sort_by_key(|(place, _)| *place);
    (holders.into_values().map(|(entity, _)| (&*entity.name, entity)).collect(), faults)
}

impl Map<'_> {
    /// False if nothing changed.
    pub async fn put_entity(&self, input: &EntityInput) -> Result<bool, Error> {
        let entity = input.parse()?;
        self.change(async |draft| draft.put_entity(&entity).await).await
    }

    /// As [`Self::put_entity`], but it takes the place and the paths of the entity `old`, if there is one.
    pub async fn replace_entity(&self, old: &str, input: &EntityInput) -> Result<bool, Error> {
        let entity = input.parse()?;
        let replace = async |draft: &mut Draft| {
            if let Some(old) = draft.entity(old).await?.filter(|old| old.name != entity.name) {
                if draft.entity(&entity.name).await?.is_some() {
                    return Err(Error::taken(
                        "entity",
                        format_args!("{} is in the map already", entity.name),
                    )
                    .into());
                }
                draft.bequeath(&old, &entity.name).await?;
            }
            draft.put_entity(&entity).await
        };
        self.change(replace).await
    }

    pub async fn delete_entity(&self, name: &str, redirect_to: Option<&str>) -> Result<(), Error> {
        let delete = async |draft: &mut Draft| {
            let entity = draft.entity(name).await?.ok_or(Error::NoSuch("entity"))?;
            draft.take_out(&entity);
            if let Some(to) = redirect_to {
                let input = RedirectInput {
                    from: entity.path.replace('*', "%2A"),
                    to: Some(to.to_owned()),
                    status: None,
                };
                draft.put_redirect(self.parse_redirect(&input)?).await?;
            }
            Ok(())
        };
        self.change(delete).await.map_err(|error| match error {
            Error::Invalid { reason, .. } => Error::invalid("redirect_to", reason),
            error => error,
        })
    }

    /// All or nothing. False if nothing changed.
    pub async fn replace_entities(&self, inputs: &[EntityInput], force: bool) -> Result<bool, Error> {
        let in_row = |place: usize, error: Error| match error {
            Error::Invalid { field, reason } => {
                Error::invalid(format_args!("entities[{place}].{field}"), reason)
            }
            Error::Taken { field, reason } => Error::Conflict(format!("entities[{place}].{field}: {reason}")),
            error => error,
        };
        let rows = inputs
            .iter()
            .enumerate()
            .map(|(place, input)| input.parse().map_err(|error| in_row(place, error)));
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        let replace = async |draft: &mut Draft| {
            let outcome = draft
                .replace_entities(&rows, &Kept::default(), (!force).then_some("\"force\": true"))
                .await?;
            match outcome.faults.into_iter().next() {
                Some((place, error)) => Err(in_row(place, error).into()),
                None => Ok(outcome.written + outcome.removed > 0),
            }
        };
        self.change(replace).await
    }

    pub async fn entity(&self, name: &str) -> Result<Entity, Error> {
        self.maps
            .read(self.domain, true, async |view| view.entity(name).await)
            .await?
            .ok_or(Error::NoSuch("entity"))
    }
}

impl Maps {
    /// The reverse map: each entity's path as it was written. Unknown names are left out.
    pub async fn paths(
        &self,
        domain: DomainId,
        names: &[impl AsRef<str>],
    ) -> Result<BTreeMap<String, String>, Error> {
        let look_up = async |view: &View| {
            let mut paths = BTreeMap::new();
            for name in names {
                paths.extend(
                    view.entity(name.as_ref())
                        .await?
                        .map(|entity| (entity.name.to_string(), entity.path.to_string())),
                );
            }
            Ok(paths)
        };
        self.read(domain, false, look_up).await
    }
}
