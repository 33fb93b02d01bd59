use std::path::Path;

use super::{ConfigError, Env};
use crate::store::{Database, RedisAddress, RedisSettings, StoreSettings};

pub(super) fn read(env: &Env, on_dyno: bool) -> Result<StoreSettings, ConfigError> {
    let verify_tls = env.flag("REDIS_TLS_VERIFY")?.unwrap_or(true);
    let key_prefix = env.parse("KEY_PREFIX", key_prefix)?.unwrap_or_else(|| "ufus:".to_owned());
    let redis = env
        .parse("REDIS_URL", |url| RedisAddress::parse(url, verify_tls))?
        .map(|address| RedisSettings { address, key_prefix });

    match (env.parse("DATABASE_URL", |url| Database::parse(url, on_dyno))?, redis) {
        (Some(database), cache) => Ok(StoreSettings::Sql { database, cache }),
        (None, Some(redis)) => Ok(StoreSettings::Redis(redis)),
        (None, None) if on_dyno => Err(ConfigError::new(
            "REDIS_URL",
            "or DATABASE_URL must be set when DYNO is: a dyno's disk is wiped daily, and the links in DATA_DIR with it",
        )),
        (None, None) => {
            let folder = Path::new(env.text("DATA_DIR")?.unwrap_or("data"));
            Ok(StoreSettings::Sql { database: Database::in_folder(folder), cache: None })
        }
    }
}

fn key_prefix(text: &str) -> Result<String, &'static str> {
    if text.contains(['{', '}']) {
        return Err("cannot contain braces, which pick a key's slot in Redis Cluster");
    }
    Ok(text.to_owned())
}
