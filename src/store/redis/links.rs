use std::sync::LazyLock;

use async_trait::async_trait;
use deadpool_redis::redis::{Cmd, Script};
use jiff::Timestamp;

use super::RedisStore;
use crate::{
    model::{Code, Link, LinkId, LinkKey, WorkspaceId},
    store::{
        Change, LinkStore, StoreResult, UrlDigest,
        records::{stored_code, stored_time},
    },
};

static CLAIM: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/claim.lua")));
static RELEASE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/release.lua")));
static SHARE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/share.lua")));

const FIELDS: [&str; 6] = ["url", "clicks", "id", "workspace", "created_at", "expires_at"];

/// The values of [`FIELDS`]. A link of ufus has only the first two.
type Values = (Option<String>, Option<String>, Option<i64>, Option<i64>, Option<i64>, Option<i64>);

#[async_trait]
impl LinkStore for RedisStore {
    async fn next_counter(&self) -> StoreResult<u64> {
        self.redis.query(&Cmd::incr(self.keys.counter(), 1)).await
    }

    async fn link(&self, key: &LinkKey) -> StoreResult<Option<Link>> {
        let (url, clicks, id, workspace, created_at, expires_at): Values =
            self.redis.query(&Cmd::hmget(self.keys.link(key), &FIELDS)).await?;
        let Some(url) = url else {
            return Ok(None);
        };
        Ok(Some(Link {
            key: key.clone(),
            id: id.map_or(LinkId::UFUS, LinkId),
            workspace: workspace.map(WorkspaceId),
            url,
            created_at: stored_time(created_at)?,
            expires_at: stored_time(expires_at)?,
            // A damaged count is no reason to stop redirecting.
            clicks: clicks.and_then(|clicks| clicks.parse().ok()).unwrap_or(0),
        }))
    }

    async fn claim(&self, link: &Link) -> StoreResult<bool> {
        let mut claim = CLAIM.key(self.keys.link(&link.key));
        claim
            .arg(link.id.0)
            .arg(("url", &link.url))
            .arg(("hash", link.key.code.as_str()))
            .arg(("clicks", link.clicks));
        for (field, value) in [
            ("workspace", link.workspace.map(|workspace| workspace.0)),
            ("created_at", link.created_at.map(Timestamp::as_millisecond)),
            ("expires_at", link.expires_at.map(Timestamp::as_millisecond)),
        ] {
            claim.arg(value.map(|value| (field, value)));
        }
        self.redis.invoke(&claim).await
    }

    async fn release(&self, link: &Link) -> StoreResult<()> {
        self.redis.invoke::<()>(RELEASE.key(self.keys.link(&link.key)).arg(link.id.0)).await?;
        self.announce(&Change::Link(link.key.clone())).await;
        Ok(())
    }

    async fn shared_code(&self, url: &UrlDigest) -> StoreResult<Option<Code>> {
        let code: Option<String> = self.redis.query(&Cmd::get(self.keys.shared_code(url))).await?;
        code.as_deref().map(stored_code).transpose()
    }

    async fn share(&self, url: &UrlDigest, code: &Code, replacing: Option<&Code>) -> StoreResult<Code> {
        let mut share = SHARE.key(self.keys.shared_code(url));
        share.arg(code.as_str()).arg(replacing.map(Code::as_str));
        stored_code(&self.redis.invoke::<String>(&share).await?)
    }
}
