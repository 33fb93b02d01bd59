use std::sync::LazyLock;

use async_trait::async_trait;
use deadpool_redis::redis::{Cmd, Script, ToRedisArgs};
use jiff::Timestamp;

use super::{RedisStore, each};
use crate::{
    model::{Clicks, Code, Link, LinkId, LinkKey, Revision, WorkspaceId},
    store::{
        Change, LinkRef, LinkStore, LinkWrite, Share, StoreResult, UrlDigest,
        values::{details_text, stored_code, stored_details, stored_time},
    },
};

static PUT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/put_link.lua")));
static REMOVE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/remove_link.lua")));
static SHARE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/share.lua")));

/// A link of ufus has only the first two.
const FIELDS: [&str; 10] = [
    "url",
    "clicks",
    "details",
    "id",
    "revision",
    "workspace",
    "created_at",
    "expires_at",
    "bot_clicks",
    "last_clicked_at",
];

type Text = Option<String>;
type Number = Option<i64>;

#[async_trait]
impl LinkStore for RedisStore {
    async fn next_counter(&self, count: u64) -> StoreResult<u64> {
        let last: u64 = self.redis.query(&Cmd::incr(self.keys.counter(), count)).await?;
        Ok((last + 1).saturating_sub(count))
    }

    async fn counter(&self) -> StoreResult<u64> {
        Ok(self.redis.query::<Option<u64>>(&Cmd::get(self.keys.counter())).await?.unwrap_or(0))
    }

    async fn links(&self, keys: &[LinkKey]) -> StoreResult<Vec<Option<Link>>> {
        each(keys, |key| self.read(key)).await
    }

    async fn put_links(&self, writes: &[LinkWrite]) -> StoreResult<Vec<bool>> {
        each(writes, |write| self.put(write)).await
    }

    async fn remove_links(&self, links: &[LinkRef]) -> StoreResult<()> {
        each(links, |link| self.remove(link)).await.map(drop)
    }

    async fn walk_links(&self, cursor: &str) -> StoreResult<(Vec<Link>, Option<String>)> {
        let (keys, next) = self.walk_keys(&self.keys.every_link(), cursor).await?;
        let keys: Vec<_> = keys.iter().filter_map(|key| self.keys.link_in(key)).collect();
        Ok((self.links(&keys).await?.into_iter().flatten().collect(), next))
    }

    async fn shared_codes(&self, urls: &[UrlDigest]) -> StoreResult<Vec<Option<Code>>> {
        let read = async |url| {
            let code: Option<String> = self.redis.query(&Cmd::get(self.keys.shared_code(url))).await?;
            code.as_deref().map(stored_code).transpose()
        };
        each(urls, read).await
    }

    async fn share_all(&self, shares: &[Share]) -> StoreResult<Vec<Code>> {
        let share = async |Share { url, code, replacing }: &Share| {
            let mut share = SHARE.key(self.keys.shared_code(url));
            share.arg(code.as_str()).arg(replacing.as_ref().map(Code::as_str));
            stored_code(&self.redis.invoke::<String>(&share).await?)
        };
        each(shares, share).await
    }
}

impl RedisStore {
    async fn read(&self, key: &LinkKey) -> StoreResult<Option<Link>> {
        let values: (Text, Text, Text, Number, Number, Number, Number, Number, Number, Number) =
            self.redis.query(&Cmd::hmget(self.keys.link(key), &FIELDS)).await?;
        let (Some(url), clicks, details, id, revision, workspace, created_at, expires_at, bots, last) =
            values
        else {
            return Ok(None);
        };
        let id = id.map_or(LinkId::UFUS, LinkId);
        Ok(Some(Link {
            key: key.clone(),
            id,
            revision: Revision(revision.unwrap_or(id.0)),
            workspace: workspace.map(WorkspaceId),
            url,
            created_at: stored_time(created_at)?,
            expires_at: stored_time(expires_at)?,
            details: stored_details(details.as_deref())?,
            clicks: Clicks {
                // A damaged count is no reason to stop redirecting.
                people: clicks.and_then(|clicks| clicks.parse().ok()).unwrap_or(0),
                bots: bots.unwrap_or(0).cast_unsigned(),
                last: stored_time(last)?,
            },
        }))
    }

    async fn put(&self, write @ LinkWrite { link, replacing }: &LinkWrite) -> StoreResult<bool> {
        let time = |field, time: Option<Timestamp>| time.map(|time| (field, time.as_millisecond()));
        let bots = (link.clicks.bots > 0).then_some(("bot_clicks", link.clicks.bots));
        let clicks =
            (("clicks", link.clicks.people), bots, time("last_clicked_at", link.clicks.last)).to_redis_args();

        let mut put = PUT.key(self.keys.link(&link.key));
        put.arg(replacing.map_or_else(String::new, |revision| revision.0.to_string()))
            .arg((link.revision.0, link.id.0, clicks.len(), clicks))
            .arg((("url", &link.url), ("hash", link.key.code.as_str())))
            .arg((link.revision.0 != link.id.0).then_some(("revision", link.revision.0)))
            .arg(link.workspace.map(|workspace| ("workspace", workspace.0)))
            .arg((time("created_at", link.created_at), time("expires_at", link.expires_at)))
            .arg(details_text(&link.details)?.map(|details| ("details", details)));
        let written = self.redis.invoke(&put).await?;
        if let Some(change) = write.change().filter(|_| written) {
            self.announce(&change).await;
        }
        Ok(written)
    }

    async fn remove(&self, link: &LinkRef) -> StoreResult<()> {
        self.redis.invoke::<()>(REMOVE.key(self.keys.link(&link.key)).arg(link.id.0)).await?;
        self.announce(&Change::Link(link.key.clone())).await;
        Ok(())
    }
}
