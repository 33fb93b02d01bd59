use std::sync::Arc;

use super::{Database, OpenError, RedisSettings, Store, redis::RedisStore, sql::SqlStore};

pub enum StoreSettings {
    Redis(RedisSettings),
    Sql {
        database: Database,
        /// Not the store. It is only checked for links that the database would hide.
        redis: Option<RedisSettings>,
    },
}

impl StoreSettings {
    /// For the log: it holds no password.
    pub fn describe(&self) -> String {
        match self {
            Self::Redis(_) => "redis".to_owned(),
            Self::Sql { database, .. } => database.describe(),
        }
    }

    pub fn is_on_local_disk(&self) -> bool {
        matches!(self, Self::Sql { database: Database::Sqlite { .. }, .. })
    }
}

pub async fn open(settings: &StoreSettings) -> Result<Arc<dyn Store>, OpenError> {
    match settings {
        StoreSettings::Redis(redis) => Ok(Arc::new(RedisStore::open(redis).await?)),
        StoreSettings::Sql { database, redis } => {
            let store = SqlStore::open(database).await?;
            if let Some(redis) = redis
                && !store.holds_links().await.map_err(|cause| database.unusable(cause))?
                && RedisStore::holds_links(redis).await?
            {
                return Err(OpenError::WouldHideLinks);
            }
            Ok(Arc::new(store))
        }
    }
}
