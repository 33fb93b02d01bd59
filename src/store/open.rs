use std::{path::Path, sync::Arc};

use super::{
    Database, OpenError, RedisCache, RedisSettings, Store, StoreResult, Table, collections::STORE_STATE,
    redis::RedisStore, sql::SqlStore,
};
use crate::model::random_id;

/// There once the database has had a cache.
const IDENTITY: &str = "identity";

pub enum StoreSettings {
    Redis(RedisSettings),
    Sql { database: Database, cache: Option<RedisSettings> },
}

impl StoreSettings {
    /// For the log: it holds no password.
    pub fn describe(&self) -> String {
        match self {
            Self::Redis(_) => "redis".to_owned(),
            Self::Sql { database, cache: None } => database.describe(),
            Self::Sql { database, cache: Some(_) } => format!("{}+redis", database.describe()),
        }
    }

    /// Of SQLite.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Sql { database: Database::Sqlite { file, .. }, .. } => Some(file),
            _ => None,
        }
    }
}

pub async fn open(settings: &StoreSettings) -> Result<Arc<dyn Store>, OpenError> {
    let StoreSettings::Sql { database, cache: Some(redis) } = settings else {
        return open_for_restore(settings).await;
    };
    let store = SqlStore::open(database).await?;
    let unusable = |cause| database.unusable(cause);
    if !store.holds_links().await.map_err(unusable)? {
        match RedisStore::holds_links(redis).await {
            Ok(true) => return Err(OpenError::WouldHideLinks),
            // A Redis that cannot be looked at may hold links, unless it is known for a cache.
            Err(error) if own_records(&store).get(IDENTITY).await.map_err(unusable)?.is_none() => {
                return Err(error);
            }
            Ok(false) | Err(_) => {}
        }
    }
    Ok(Arc::new(store))
}

/// For a restore, which may be how the links in Redis get to the database.
pub async fn open_for_restore(settings: &StoreSettings) -> Result<Arc<dyn Store>, OpenError> {
    Ok(match settings {
        StoreSettings::Redis(redis) => Arc::new(RedisStore::open(redis).await?),
        StoreSettings::Sql { database, .. } => Arc::new(SqlStore::open(database).await?),
    })
}

pub async fn open_cache(settings: &StoreSettings, store: &dyn Store) -> StoreResult<Option<Arc<RedisCache>>> {
    let StoreSettings::Sql { cache: Some(redis), .. } = settings else {
        return Ok(None);
    };
    let known_or_new = |identity: Option<i64>| StoreResult::Ok(identity.or_else(|| Some(random_id())));
    let identity = own_records(store).update(IDENTITY, known_or_new).await?;
    RedisCache::open(redis, identity.unwrap_or_default()).await.map(Some)
}

fn own_records(store: &dyn Store) -> Table<'_, i64> {
    Table::new(store, STORE_STATE.single().unannounced())
}
