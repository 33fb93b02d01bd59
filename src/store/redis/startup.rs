//! What is checked before a Redis is trusted with links.

use deadpool_redis::redis::{Cmd, InfoDict, cmd};

use super::{Connection, Keys, RedisSettings, RedisStore};
use crate::store::{FormatStore, OpenError, StoreError, StoreResult, format::WriteSwitch};

const SETTING: &str = "REDIS_URL";
const OLDEST_REDIS: u32 = 7;

impl RedisStore {
    pub(in crate::store) async fn open(settings: &RedisSettings) -> Result<Self, OpenError> {
        let store = Self::new(settings).map_err(unusable)?;
        store.inspect_servers().await.map_err(unusable)?;
        OpenError::check_format(SETTING, store.format().await.map_err(unusable)?)?;
        Ok(store)
    }

    /// Looks without writing, for a Redis that is not the store.
    pub(in crate::store) async fn has_links(settings: &RedisSettings) -> Result<bool, OpenError> {
        Self::new(settings).map_err(unusable)?.scan_for_a_link().await.map_err(unusable)
    }

    fn new(settings: &RedisSettings) -> StoreResult<Self> {
        Ok(Self {
            redis: Connection::new(&settings.address)?,
            keys: Keys::new(&settings.key_prefix),
            owes_notice: false.into(),
            write_switch: WriteSwitch::default(),
        })
    }

    /// Asks `INFO`, because hosted Redis has no `CONFIG`. Some has no `INFO` either, and a Redis
    /// that is down fails the next step, so a refusal here is passed over.
    async fn inspect_servers(&self) -> StoreResult<()> {
        let mut servers: Vec<InfoDict> = Vec::new();
        for primary in &self.redis.table().await?.primaries {
            servers.extend(self.redis.query_on(primary, &cmd("INFO")).await.ok());
        }
        let values = |name| servers.iter().filter_map(move |info| info.get::<String>(name));

        let major = |version: &str| version.split('.').next()?.parse::<u32>().ok();
        if let Some(version) =
            values("redis_version").find(|version| major(version).is_some_and(|major| major < OLDEST_REDIS))
        {
            return Err(StoreError::new(format_args!(
                "it runs Redis {version}, and Waypost needs {OLDEST_REDIS}.0 or later"
            )));
        }
        if !self.redis.is_cluster() && values("cluster_enabled").any(|enabled| enabled == "1") {
            return Err(StoreError::new(
                "it is a Cluster node, so the address must start with redis+cluster://",
            ));
        }
        if values("redis_mode").any(|mode| mode == "sentinel") {
            return Err(StoreError::new(
                "it is a Sentinel, so the address must be redis+sentinel://host:port/name",
            ));
        }
        if values("role").any(|role| role == "slave") {
            log::warn!(
                "Redis is a replica, which takes no new links or clicks. Point REDIS_URL at the primary"
            );
        }
        if values("aof_enabled").any(|enabled| enabled == "0") {
            log::warn!(
                "Redis holds the only copy of the links and does not persist each write: a restart of Redis can lose links. Set appendonly yes, or choose a plan that persists"
            );
        }
        if let Some(policy) = values("maxmemory_policy").find(|policy| policy != "noeviction") {
            log::warn!(
                policy = policy.as_str();
                "Redis holds the only copy of the links and evicts keys when it is full. Set maxmemory-policy noeviction"
            );
        }
        Ok(())
    }

    /// A mistyped `KEY_PREFIX` looks like an empty Redis, so the log says when a store is new.
    pub(in crate::store) async fn log_if_new(&self) -> Result<(), OpenError> {
        let commands = [self.keys.format(), self.keys.counter()].map(Cmd::exists);
        let exists: Vec<bool> = self.redis.query_all(commands).await.map_err(unusable)?;
        if !exists.contains(&true) {
            log::info!(key = self.keys.counter().as_str(); "starting a new store, since Redis has no counter under KEY_PREFIX");
        }
        Ok(())
    }

    async fn scan_for_a_link(&self) -> StoreResult<bool> {
        let mut cursor = Some(String::new());
        while let Some(at) = cursor {
            let (links, next) = self.walk_keys(&self.keys.every_link(), &at).await?;
            if !links.is_empty() {
                return Ok(true);
            }
            cursor = next;
        }
        Ok(false)
    }
}

fn unusable(cause: StoreError) -> OpenError {
    OpenError::Unusable { setting: SETTING, cause }
}
