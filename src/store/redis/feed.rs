//! The change feed is a stream whose entries have the ids `0-1`, `0-2` and so on.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use deadpool_redis::redis::{Cmd, cmd};

use futures_util::future::try_join_all;

use super::RedisStore;
use crate::store::{Change, ChangeFeed, FEED_LENGTH, StoreError, StoreResult};

impl RedisStore {
    /// Tells of what a write has changed. If it failed, or the notice does, all nodes are later told to read
    /// everything anew. If this one dies first, the caches' maximum age mends it.
    pub(super) async fn announce_after<T>(
        &self,
        written: StoreResult<T>,
        changes: impl FnOnce(Option<&T>) -> Vec<Change>,
    ) -> StoreResult<T> {
        match (written.is_ok(), changes(written.as_ref().ok())) {
            (_, changes) if changes.is_empty() => {}
            (true, changes) => self.announce(changes).await,
            (false, _) => self.owes_notice.store(true, Ordering::Relaxed),
        }
        written
    }

    async fn announce(&self, changes: Vec<Change>) {
        let add = |change: &Change| {
            let mut add = cmd("XADD");
            add.arg(self.keys.changes()).arg(("MAXLEN", "~", FEED_LENGTH)).arg((
                "0-*",
                "change",
                change.to_string(),
            ));
            add
        };
        if let Err(error) = self.redis.query_all::<()>(changes.iter().map(add)).await {
            self.owes_notice.store(true, Ordering::Relaxed);
            error.report();
        }
    }

    async fn entries(&self, range: &Cmd) -> StoreResult<Vec<(u64, Change)>> {
        let entries: Vec<Vec<(String, Vec<String>)>> = self.redis.query(range).await?;
        let read = |(id, fields): (String, Vec<String>)| {
            let number = id.strip_prefix("0-")?.parse().ok()?;
            Some((number, Change::parse(fields.get(1)?)))
        };
        let entries: Option<_> = entries.into_iter().flatten().map(read).collect();
        entries.ok_or_else(|| StoreError::new("the change feed holds a damaged entry"))
    }
}

#[async_trait]
impl ChangeFeed for RedisStore {
    async fn latest_change(&self) -> StoreResult<u64> {
        let last =
            self.entries(cmd("XREVRANGE").arg(self.keys.changes()).arg(("+", "-", "COUNT", 1))).await?;
        Ok(last.first().map_or(0, |(number, _)| *number))
    }

    async fn changes_from(&self, first: u64, limit: u16) -> StoreResult<Vec<(u64, Change)>> {
        let entries = self
            .entries(cmd("XRANGE").arg(self.keys.changes()).arg((format!("0-{first}"), "+", "COUNT", limit)))
            .await?;
        if self.owes_notice.swap(false, Ordering::Relaxed) {
            self.announce(vec![Change::Everything]).await;
        }
        Ok(entries)
    }

    async fn check(&self) -> StoreResult<()> {
        let table = self.redis.table().await?;
        let ping = cmd("PING");
        let pings =
            try_join_all(table.primaries.iter().map(|primary| self.redis.query_on::<()>(primary, &ping)));
        tokio::try_join!(pings, self.latest_change()).map(drop)
    }
}
