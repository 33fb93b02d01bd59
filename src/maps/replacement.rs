//! Replacing all of a map's entities at once.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tokio::task::coop::consume_budget;

use super::{
    Draft, Entity, EntityInput, Map, MapError,
    entities::path_taken,
    item::{ENTITIES, path_key},
};
use crate::error::Error;

/// What a replacement of all entities did.
#[derive(Debug, Default)]
pub(super) struct Replaced {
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

impl Draft<'_> {
    /// Makes the entities those of `rows`. One that is `kept`, whose rows differ, or whose row wants a
    /// path that another has, stays as it is. Unless it is forced, `how_to_force` is for the refusal.
    pub(super) async fn replace_entities(
        &mut self,
        rows: &[Entity],
        kept: &Kept,
        how_to_force: Option<&str>,
    ) -> Result<Replaced, MapError> {
        self.load_all_pages().await?;
        let mut old = HashMap::default();
        for place in 0..self.view.head.pages.len() {
            for (key, item) in self.view.page(place).await?.unwrap_or_default().iter() {
                let entity = key.strip_prefix(ENTITIES).and_then(|name| Entity::of(name, item));
                old.extend(entity.map(|entity| (Arc::clone(&entity.name), entity)));
            }
            tokio::task::yield_now().await;
        }
        let (wanted, faults) = settle(rows, kept, &old).await;

        let before = old.len();
        let after = wanted.len();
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
            consume_budget().await;
        }
        Ok(outcome)
    }
}

/// The entities that the map will have, by name, and the rows that cannot go in.
async fn settle<'a>(
    rows: &'a [Entity],
    kept: &Kept,
    old: &'a HashMap<Arc<str>, Entity>,
) -> (HashMap<&'a str, &'a Entity>, Vec<(usize, Error)>) {
    let mut faults = Vec::new();
    let mut first = HashMap::<&str, usize>::default();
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
        consume_budget().await;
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
}
