use async_trait::async_trait;
use deadpool_redis::redis::{Cmd, ToRedisArgs};
use jiff::Timestamp;

use super::{RedisStore, script};
use crate::{
    model::{Clicks, Code, Link, LinkId, LinkKey, Revision, WorkspaceId},
    store::{
        Change, LinkRef, LinkStore, LinkWrite, StoreResult, UrlDigest, UrlIndexWrite,
        values::{damaged, details_text, stored_code, stored_details, stored_time},
    },
};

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

/// A run of a script costs as much as the link that it writes.
const LINKS_IN_A_SCRIPT: usize = 50;

type Text = Option<String>;
type Number = Option<i64>;
type Values = (Text, Text, Text, Number, Number, Number, Number, Number, Number, Number);

#[async_trait]
impl LinkStore for RedisStore {
    async fn next_counter(&self, count: u64) -> StoreResult<u64> {
        self.write_switch.check()?;
        let last: u64 = self.redis.query(&Cmd::incr(self.keys.counter(), count)).await?;
        Ok((last + 1).saturating_sub(count))
    }

    async fn counter(&self) -> StoreResult<u64> {
        Ok(self.redis.query::<Option<u64>>(&Cmd::get(self.keys.counter())).await?.unwrap_or(0))
    }

    async fn links(&self, keys: &[LinkKey]) -> StoreResult<Vec<Option<Link>>> {
        let found: Vec<Values> = self.redis.query_all(keys.iter().map(|key| self.reading(key))).await?;
        keys.iter().zip(found).map(|(key, values)| link_in(values, key)).collect()
    }

    /// A read of a missing link still sends ten fields, and gets ten answers.
    async fn likely_absent_links(&self, keys: &[LinkKey]) -> StoreResult<Vec<Option<Link>>> {
        let exist: Vec<bool> =
            self.redis.query_all(keys.iter().map(|key| Cmd::exists(self.keys.link(key)))).await?;
        let present: Vec<_> =
            keys.iter().zip(&exist).filter(|(_, exists)| **exists).map(|(key, _)| key.clone()).collect();
        let mut found = self.links(&present).await?.into_iter();
        Ok(exist.into_iter().map(|exists| exists.then(|| found.next()).flatten().flatten()).collect())
    }

    async fn link(&self, key: &LinkKey) -> StoreResult<Option<Link>> {
        link_in(self.redis.query(&self.reading(key)).await?, key)
    }

    async fn put_links(&self, writes: &[LinkWrite]) -> StoreResult<Vec<bool>> {
        if !writes.is_empty() {
            self.write_switch.check()?;
        }
        let together = if self.redis.is_cluster() { 1 } else { LINKS_IN_A_SCRIPT };
        let puts =
            writes.chunks(together).map(|writes| self.putting(writes)).collect::<StoreResult<Vec<_>>>()?;
        let written = self.redis.query_all::<Vec<bool>>(puts).await.map(|written| written.concat());
        let changes = |written: Option<&Vec<bool>>| {
            let may_be_written =
                writes.iter().enumerate().filter(|(place, _)| written.is_none_or(|written| written[*place]));
            may_be_written.filter_map(|(_, write)| write.change()).collect()
        };
        self.announce_after(written, changes).await
    }

    async fn remove_links(&self, links: &[LinkRef]) -> StoreResult<()> {
        if !links.is_empty() {
            self.write_switch.check()?;
        }
        let remove = |link: &LinkRef| script::REMOVE_LINK.on(self.keys.link(&link.key)).arg(link.id.0).take();
        let removed = self.redis.query_all::<()>(links.iter().map(remove)).await;
        self.announce_after(removed, |_| links.iter().map(|link| Change::Link(link.key.clone())).collect())
            .await
            .map(drop)
    }

    async fn scan_links(&self, cursor: &str) -> StoreResult<(Vec<Link>, Option<String>)> {
        let (keys, next) = self.walk_keys(&self.keys.every_link(), cursor).await?;
        let keys: Vec<_> = keys.iter().filter_map(|key| self.keys.link_in(key)).collect();
        Ok((self.links(&keys).await?.into_iter().flatten().collect(), next))
    }

    async fn codes_for_urls(&self, urls: &[UrlDigest]) -> StoreResult<Vec<Option<Code>>> {
        let codes: Vec<Text> =
            self.redis.query_all(urls.iter().map(|url| Cmd::get(self.keys.url_index(url)))).await?;
        codes.iter().map(|code| code.as_deref().map(stored_code).transpose()).collect()
    }

    async fn put_url_index(&self, shares: &[UrlIndexWrite]) -> StoreResult<Vec<Code>> {
        if !shares.is_empty() {
            self.write_switch.check()?;
        }
        let share = |UrlIndexWrite { url, code, replacing }: &UrlIndexWrite| {
            script::SHARE
                .on(self.keys.url_index(url))
                .arg((code.as_str(), replacing.as_ref().map(Code::as_str)))
                .take()
        };
        self.redis
            .query_all::<String>(shares.iter().map(share))
            .await?
            .iter()
            .map(|code| stored_code(code))
            .collect()
    }
}

impl RedisStore {
    fn reading(&self, key: &LinkKey) -> Cmd {
        Cmd::hmget(self.keys.link(key), &FIELDS)
    }

    fn putting(&self, writes: &[LinkWrite]) -> StoreResult<Cmd> {
        let time = |field, time: Option<Timestamp>| time.map(|time| (field, time.as_millisecond()));
        let keys: Vec<_> = writes.iter().map(|write| self.keys.link(&write.link.key)).collect();
        let mut put = script::PUT_LINKS.on(keys);
        for LinkWrite { link, replacing } in writes {
            let bots = (link.clicks.bots > 0).then_some(("bot_clicks", link.clicks.bots));
            let clicks = (("clicks", link.clicks.people), bots, time("last_clicked_at", link.clicks.last))
                .to_redis_args();
            put.arg(replacing.map_or_else(String::new, |revision| revision.0.to_string()))
                .arg((link.revision.0, link.id.0, clicks.len(), clicks))
                .arg((("url", &link.url), ("hash", link.key.code.as_str())))
                .arg((link.revision.0 != link.id.0).then_some(("revision", link.revision.0)))
                .arg(link.workspace.map(|workspace| ("workspace", workspace.0)))
                .arg((time("created_at", link.created_at), time("expires_at", link.expires_at)))
                .arg(details_text(&link.details)?.map(|details| ("details", details)))
                .arg("");
        }
        Ok(put)
    }
}

fn link_in(values: Values, key: &LinkKey) -> StoreResult<Option<Link>> {
    let (Some(url), clicks, details, id, revision, workspace, created_at, expires_at, bots, last) = values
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
        details: stored_details(details.as_deref()).map_err(|cause| damaged(key, &cause))?,
        clicks: Clicks {
            // A damaged count is no reason to stop redirecting.
            people: clicks.and_then(|clicks| clicks.parse().ok()).unwrap_or(0),
            bots: bots.unwrap_or(0).cast_unsigned(),
            last: stored_time(last)?,
        },
    }))
}
