//! Loads a map's entities from the shop's own database, as a catalog file describes.

mod database;
mod template;

use std::{fs, path::Path};

use database::Database;
use serde::{Deserialize, de::DeserializeOwned};
use template::Template;

use super::{
    Draft, Entity, EntityInput, Map,
    replacement::{Kept, given_twice},
};
use crate::{error::Error, model::Host};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    domain: String,
    database: String,
    source: Vec<Source>,
}

/// One kind of page.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    query: String,
    entity: Template,
    path: Template,
    target: Template,
}

pub struct Catalog {
    pub domain: Host,
    database: Database,
    sources: Vec<Source>,
}

#[derive(Debug, Default, serde::Serialize)]
pub struct Synced {
    /// In the map now.
    pub entities: u64,
    pub written: u64,
    pub removed: u64,
    /// Each names its source and its row.
    #[serde(skip)]
    pub faults: Vec<String>,
}

/// What the queries gave.
#[derive(Default)]
struct Rows {
    entities: Vec<Entity>,
    /// For each entity, its source and its row, both from 0.
    places: Vec<(usize, usize)>,
    kept: Kept,
    faults: Vec<String>,
}

fn read_toml<T: DeserializeOwned>(file: &Path) -> Result<T, String> {
    let name = file.display();
    let text = fs::read_to_string(file).map_err(|error| format!("cannot read {name}: {error}"))?;
    let text = text.trim_start_matches('\u{feff}');
    // Not the error's own text, which quotes a line that may hold a password.
    toml::from_str(text).map_err(|error| {
        let line = error
            .span()
            .map_or(1, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1);
        format!("{name}, line {line}: {}", error.message().replace('\n', " "))
    })
}

fn parse_domain(domain: &str, file: &Path) -> Result<Host, String> {
    Host::parse_pasted(domain).map_err(|error| format!("{}: domain {error}", file.display()))
}

impl Catalog {
    /// Also of a file whose other keys are faulty.
    pub fn domain_in(file: &Path) -> Result<Host, String> {
        #[derive(Deserialize)]
        struct Named {
            domain: String,
        }
        parse_domain(&read_toml::<Named>(file)?.domain, file)
    }

    pub fn read(file: &Path) -> Result<Self, String> {
        let name = file.display();
        let File { domain, database, source } = read_toml(file)?;
        if let Some(place) = source.iter().position(|source| source.query.trim().is_empty()) {
            return Err(format!("{name}: source {} has an empty query", place + 1));
        }
        Ok(Self {
            domain: parse_domain(&domain, file)?,
            database: Database::parse(&database, file)
                .map_err(|error| format!("{name}: database {error}"))?,
            sources: source,
        })
    }

    fn name_of(&self, source: usize) -> String {
        format!("source {} ({})", source + 1, self.sources[source].entity)
    }

    fn fault(&self, (source, row): (usize, usize), cause: impl std::fmt::Display) -> String {
        format!("{}, row {}: {cause}", self.name_of(source), row + 1)
    }

    async fn fetch(&self, only: Option<&str>, on_row: impl Fn()) -> Result<Rows, Error> {
        let mut connection =
            self.database.connect().await.map_err(|cause| Error::invalid("database", cause))?;
        let mut rows = Rows::default();
        for (number, source) in self.sources.iter().enumerate() {
            if only.is_some_and(|name| !source.entity.may_give(name)) {
                continue;
            }
            let columns: Vec<_> = [&source.entity, &source.path, &source.target]
                .into_iter()
                .flat_map(Template::columns)
                .collect();
            let mut places = (0..).map(|row| (number, row));
            let take = |values: database::Values| {
                on_row();
                let place = places.next().unwrap_or_default();
                let name = source.entity.text(&values);
                if only.is_some_and(|wanted| name.as_ref().is_ok_and(|name| name != wanted)) {
                    return;
                }
                let entity = name.clone().and_then(|entity| {
                    let input = EntityInput {
                        entity,
                        path: source.path.url(&values)?,
                        target: source.target.url(&values)?,
                    };
                    input.parse().map_err(|error| error.to_string())
                });
                match (entity, name) {
                    (Ok(entity), _) => {
                        rows.entities.push(entity);
                        rows.places.push(place);
                    }
                    (Err(cause), Ok(name)) => {
                        rows.faults.push(self.fault(place, format_args!("{}: {cause}", name.escape_debug())));
                        rows.kept.names.push(name);
                    }
                    (Err(cause), Err(_)) => {
                        let cause = format_args!("{cause}, so none of this source's entities is removed");
                        rows.faults.push(self.fault(place, cause));
                        rows.kept.starts.insert(source.entity.start.clone());
                    }
                }
            };
            connection
                .each_row(&source.query, &columns, take)
                .await
                .map_err(|cause| Error::invalid(self.name_of(number), cause))?;
        }
        Ok(rows)
    }
}

impl Map<'_> {
    /// Replaces every entity at once. A query that fails changes nothing; a faulty row keeps its old entry.
    pub async fn sync(&self, catalog: &Catalog, force: bool, on_row: impl Fn()) -> Result<Synced, Error> {
        let Rows { entities, places, kept, mut faults } = catalog.fetch(None, on_row).await?;
        let replace = async |draft: &mut Draft| {
            Ok((
                draft.replace_entities(&entities, &kept, (!force).then_some("--force")).await?,
                draft.size.entities,
            ))
        };
        let (outcome, count) = self.change(replace).await.map_err(|error| match (error, faults.first()) {
            (Error::Invalid { field, reason }, Some(first)) => Error::invalid(
                field,
                format_args!("{reason}. Faulty rows: {}, such as {first}", faults.len()),
            ),
            (error, _) => error,
        })?;
        let describe = |(place, error): (usize, Error)| {
            catalog.fault(places[place], format_args!("{}: {error}", entities[place].name))
        };
        faults.extend(outcome.faults.into_iter().map(describe));
        Ok(Synced { entities: count, written: outcome.written, removed: outcome.removed, faults })
    }

    /// Brings one entity up to date. If no row gives it any more, it leaves the map.
    pub async fn sync_one(&self, catalog: &Catalog, name: &str, on_row: impl Fn()) -> Result<Synced, Error> {
        let Rows { entities, places, kept, mut faults } = catalog.fetch(Some(name), on_row).await?;
        // A row with no name matters only if it may be this entity's.
        if !entities.is_empty() && kept.names.is_empty() {
            faults.clear();
        }
        let differing = entities.iter().zip(&places).filter(|(entity, _)| **entity != entities[0]);
        faults.extend(differing.map(|(_, place)| catalog.fault(*place, given_twice(name))));
        let mut written = false;
        let mut removed = false;
        match entities.first() {
            _ if !faults.is_empty() => {}
            Some(entity) => match self.change(async |draft| draft.put_entity(entity).await).await {
                Err(error @ Error::Taken { .. }) => {
                    faults.push(catalog.fault(places[0], format_args!("{name}: {error}")))
                }
                outcome => written = outcome?,
            },
            None => match self.delete_entity(name, None).await {
                Err(Error::NoSuch(_)) => {
                    return Err(Error::invalid(name, "neither the catalog nor the map has it"));
                }
                outcome => removed = outcome.map(|()| true)?,
            },
        }
        let entities = self.maps.size(self.domain).await?.entities;
        Ok(Synced { entities, written: written.into(), removed: removed.into(), faults })
    }
}
