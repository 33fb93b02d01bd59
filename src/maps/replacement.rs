//! Replaces all of a map's entities in one change.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tokio::task::coop::consume_budget;

use super::{
    Map,
    draft::Draft,
    entities::{Entity, EntityInput, path_taken},
    item::{ENTITY_PREFIX, path_key},
    view::MapError,
};
use crate::error::Error;

type EntitiesByName = HashMap<Arc<str>, Entity>;

/// What a replacement did.
#[derive(Debug, Default)]
pub(super) struct Replaced {
    pub written: u64,
    pub removed: u64,
    /// The index of each row that was left out, and the reason.
    pub row_errors: Vec<(usize, Error)>,
}

/// The entities that a replacement must neither change nor remove, because their rows are invalid.
#[derive(Default)]
pub(super) struct ProtectedEntities {
    pub names: Vec<String>,
    /// For each row that gave no name, how its name would have begun, such as `product-`. The row could
    /// belong to any entity with that prefix, so all of those that have no other row are protected.
    pub name_prefixes: HashSet<String>,
}

pub(super) fn duplicate_entity(name: &str) -> Error {
    Error::taken("entity", format_args!("{name} is also in an earlier row, with another path or target"))
}

impl Draft<'_> {
    /// Makes `rows` the map's only entities. An entity stays as it is if it is protected, if its rows
    /// differ from each other, or if its row asks for another entity's path.
    ///
    /// A replacement that would leave no entities, or under half as many, is refused with the advice to add
    /// `force_option`. The caller passes `None` if the user has given that option.
    pub(super) async fn replace_entities(
        &mut self,
        rows: &[Entity],
        protected: &ProtectedEntities,
        force_option: Option<&str>,
    ) -> Result<Replaced, MapError> {
        let old = self.stored_entities().await?;
        let (new, row_errors) = resolve_conflicts(rows, protected, &old).await;
        if let Some(force_option) = force_option {
            refuse_mass_removal(old.len(), new.len(), force_option)?;
        }
        self.check_quota(new.len() as u64 + self.size.redirects)?;

        let mut replaced = Replaced { row_errors, ..Replaced::default() };
        // All removals come before the first insert, because two entities may swap their paths.
        for entity in old.values().filter(|entity| new.get(&*entity.name) != Some(entity)) {
            replaced.removed += u64::from(!new.contains_key(&*entity.name));
            self.remove_entity(entity);
        }
        for entity in new.values().filter(|entity| old.get(&entity.name) != Some(entity)) {
            replaced.written += 1;
            self.insert_entity(entity);
            consume_budget().await;
        }
        Ok(replaced)
    }

    async fn stored_entities(&mut self) -> Result<EntitiesByName, MapError> {
        self.load_all_pages().await?;
        let mut entities = HashMap::default();
        for index in 0..self.view.head.pages.len() {
            for (key, item) in self.view.page(index).await?.unwrap_or_default().iter() {
                if let Some(name) = key.strip_prefix(ENTITY_PREFIX)
                    && let Some(entity) = Entity::from_item(name, item)
                {
                    entities.insert(Arc::clone(&entity.name), entity);
                }
            }
            tokio::task::yield_now().await;
        }
        Ok(entities)
    }
}

fn refuse_mass_removal(old_count: usize, new_count: usize, force_option: &str) -> Result<(), Error> {
    let result = if new_count == 0 {
        "empty".to_owned()
    } else if new_count * 2 < old_count {
        format!("with {new_count} of its {old_count} entities")
    } else {
        return Ok(());
    };
    let reason = format!("this would leave the map {result}. Add {force_option} if you intend that");
    Err(Error::invalid("entities", reason))
}

/// The entity that is to have a path.
#[derive(Clone, Copy)]
struct PathOwner<'a> {
    entity: &'a Entity,
    /// The row that the entity comes from, or `None` if it is an old entity that stays as it is.
    row_index: Option<usize>,
}

/// Returns the entities that the map will have, by name, and the errors of the rows that are left out.
async fn resolve_conflicts<'a>(
    rows: &'a [Entity],
    protected: &ProtectedEntities,
    old: &'a EntitiesByName,
) -> (HashMap<&'a str, &'a Entity>, Vec<(usize, Error)>) {
    let mut row_errors = Vec::new();

    // Identical rows count as one. If the rows for one name differ, none of them is used.
    let mut row_index_by_name = HashMap::<&str, usize>::default();
    let mut invalid_names: HashSet<_> = protected.names.iter().map(String::as_str).collect();
    for (index, row) in rows.iter().enumerate() {
        let first_index = *row_index_by_name.entry(&row.name).or_insert(index);
        if rows[first_index] != *row {
            row_errors.push((index, duplicate_entity(&row.name)));
            invalid_names.insert(&row.name);
        }
    }
    row_index_by_name.retain(|name, _| !invalid_names.contains(name));

    let is_protected = |name: &str| {
        let has_protected_prefix = protected.name_prefixes.iter().any(|prefix| name.starts_with(prefix));
        invalid_names.contains(name) || has_protected_prefix && !row_index_by_name.contains_key(name)
    };
    let mut unchanged_entities: Vec<_> = old.values().filter(|entity| is_protected(&entity.name)).collect();

    // Each path goes to the first row that asks for it. Rows that keep their present path ask first.
    let mut owners = HashMap::<String, PathOwner>::default();
    let keeps_its_path = |row: &Entity| old.get(&row.name).is_some_and(|old| old.path == row.path);
    let usable_rows =
        || rows.iter().enumerate().filter(|(index, row)| row_index_by_name.get(&*row.name) == Some(index));
    let rows_with_same_path = usable_rows().filter(|(_, row)| keeps_its_path(row));
    let rows_with_new_path = usable_rows().filter(|(_, row)| !keeps_its_path(row));
    for (index, row) in rows_with_same_path.chain(rows_with_new_path) {
        let owner =
            *owners.entry(path_key(&row.path)).or_insert(PathOwner { entity: row, row_index: Some(index) });
        if owner.entity.name != row.name {
            row_errors.push((index, path_taken(&row.path, &owner.entity.name)));
            unchanged_entities.extend(old.get(&row.name));
        }
        consume_budget().await;
    }

    // An unchanged entity keeps its old path, so a row that asked for that path fails too. That row's
    // entity then stays unchanged as well, which can make a further row fail.
    let mut handled_names = HashSet::default();
    while let Some(entity) = unchanged_entities.pop() {
        if !handled_names.insert(&entity.name) {
            continue;
        }
        let displaced = owners.insert(path_key(&entity.path), PathOwner { entity, row_index: None });
        if let Some(PathOwner { entity: row, row_index: Some(index) }) = displaced {
            row_errors.push((index, path_taken(&row.path, &entity.name)));
            unchanged_entities.extend(old.get(&row.name));
        }
    }
    row_errors.sort_by_key(|(index, _)| *index);
    let entities = owners.into_values().map(|PathOwner { entity, .. }| (&*entity.name, entity));
    (entities.collect(), row_errors)
}

/// Makes an error name its row in the request, as in `entities[5].path`.
fn with_row_index(index: usize, error: Error) -> Error {
    match error {
        Error::Invalid { field, reason } => Error::invalid(format_args!("entities[{index}].{field}"), reason),
        Error::Taken { field, reason } => Error::Conflict(format!("entities[{index}].{field}: {reason}")),
        error => error,
    }
}

impl Map<'_> {
    /// One invalid entity fails the whole replacement. Returns false if nothing changed.
    pub async fn replace_entities(&self, inputs: &[EntityInput], force: bool) -> Result<bool, Error> {
        let mut rows = Vec::with_capacity(inputs.len());
        for (index, input) in inputs.iter().enumerate() {
            rows.push(input.parse().map_err(|error| with_row_index(index, error))?);
        }
        let force_option = (!force).then_some("\"force\": true");
        let replace = async |draft: &mut Draft| {
            let replaced = draft.replace_entities(&rows, &ProtectedEntities::default(), force_option).await?;
            match replaced.row_errors.into_iter().next() {
                Some((index, error)) => Err(with_row_index(index, error).into()),
                None => Ok(replaced.written + replaced.removed > 0),
            }
        };
        self.change(replace).await
    }
}
