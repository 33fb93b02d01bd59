//! Entities: a public path that is rewritten to a route inside the site.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    Draft, Map, MapError, Maps, RedirectInput,
    item::{Item, entity_key, path_key},
    view::View,
};
use crate::{
    error::Error,
    model::{DomainId, path::LocalUrl},
};

const MAX_NAME_CHARS: usize = 200;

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

impl Entity {
    /// From the item under its name. `None` if it has left the map.
    pub(super) fn of(name: &str, item: &Item) -> Option<Self> {
        let Item::Entity(path, Some(target)) = item else { return None };
        Some(Self { name: name.into(), path: Arc::clone(path), target: Arc::clone(target) })
    }
}

impl View<'_> {
    pub async fn entity(&self, name: &str) -> Result<Option<Entity>, MapError> {
        Ok(self.get(&entity_key(name)).await?.and_then(|item| Entity::of(name, &item)))
    }
}

pub(super) fn path_taken(path: &str, holder: &str) -> Error {
    Error::taken("path", format_args!("{path} is the path of {holder}"))
}

impl Draft<'_> {
    pub async fn entity(&self, name: &str) -> Result<Option<Entity>, MapError> {
        self.view.entity(name).await
    }

    /// False if nothing changed.
    pub async fn put_entity(&mut self, entity: &Entity) -> Result<bool, MapError> {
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
    async fn bequeath(&mut self, old: &Entity, heir: &Arc<str>) -> Result<(), MapError> {
        self.take_out(old);
        self.set(entity_key(&old.name), None);
        // Nothing lists an entity's earlier paths.
        self.load_all_pages().await?;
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
    pub(super) fn take_out(&mut self, Entity { name, path, .. }: &Entity) {
        self.set(path_key(path), Some(Item::Path(Arc::clone(name), None)));
        self.set(entity_key(name), Some(Item::Entity(Arc::clone(path), None)));
        self.size.entities -= 1;
    }

    pub(super) fn place(&mut self, Entity { name, path, target }: &Entity) {
        self.set(path_key(path), Some(Item::Path(Arc::clone(name), Some(Arc::clone(target)))));
        self.set(entity_key(name), Some(Item::Entity(Arc::clone(path), Some(Arc::clone(target)))));
        self.size.entities += 1;
    }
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
