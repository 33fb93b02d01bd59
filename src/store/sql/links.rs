use async_trait::async_trait;
use jiff::Timestamp;
use sqlx::{query, query_as, query_scalar};

use super::{NEXT_VALUE, SqlStore};
use crate::{
    model::{Code, Link, LinkId, LinkKey, WorkspaceId},
    store::{
        Change, LinkStore, StoreResult, UrlDigest,
        records::{stored_code, stored_time},
    },
};

const SELECT: &str = "
    SELECT id, workspace_id, url, created_at, expires_at, clicks
    FROM links WHERE domain_id = $1 AND code = $2";

type Row = (i64, Option<i64>, String, Option<i64>, Option<i64>, i64);

/// The update changes nothing; it makes a repeated claim count its own row.
const CLAIM: &str = "
    INSERT INTO links (domain_id, code, id, workspace_id, url, created_at, expires_at, clicks)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
    ON CONFLICT (domain_id, code) DO UPDATE SET id = links.id WHERE links.id = excluded.id";

const RELEASE: &str = "DELETE FROM links WHERE domain_id = $1 AND code = $2 AND id = $3";

const SHARE: &str = "
    INSERT INTO shared_codes (url_md5, code) VALUES ($1, $2)
    ON CONFLICT (url_md5) DO UPDATE
    SET code = CASE WHEN shared_codes.code = $3 THEN excluded.code ELSE shared_codes.code END
    RETURNING code";

// A write with `RETURNING` runs in a transaction: alone, SQLite hands over the row before it
// commits, and a failed commit would go unseen.
#[async_trait]
impl LinkStore for SqlStore {
    async fn next_counter(&self) -> StoreResult<u64> {
        on_pool!(&self.writers, |pool| {
            let mut transaction = pool.begin().await?;
            let counter: i64 = query_scalar(NEXT_VALUE).bind("codes").fetch_one(&mut *transaction).await?;
            transaction.commit().await?;
            counter.cast_unsigned()
        })
    }

    async fn link(&self, key: &LinkKey) -> StoreResult<Option<Link>> {
        let row: Option<Row> = on_pool!(&self.readers, |pool| {
            query_as(SELECT).bind(key.domain.0).bind(key.code.as_str()).fetch_optional(pool).await?
        })?;
        let Some((id, workspace, url, created_at, expires_at, clicks)) = row else {
            return Ok(None);
        };
        Ok(Some(Link {
            key: key.clone(),
            id: LinkId(id),
            workspace: workspace.map(WorkspaceId),
            url,
            created_at: stored_time(created_at)?,
            expires_at: stored_time(expires_at)?,
            clicks: clicks.cast_unsigned(),
        }))
    }

    async fn claim(&self, link: &Link) -> StoreResult<bool> {
        on_pool!(&self.writers, |pool| {
            let claim = query(CLAIM)
                .bind(link.key.domain.0)
                .bind(link.key.code.as_str())
                .bind(link.id.0)
                .bind(link.workspace.map(|workspace| workspace.0))
                .bind(&link.url)
                .bind(link.created_at.map(Timestamp::as_millisecond))
                .bind(link.expires_at.map(Timestamp::as_millisecond))
                .bind(link.clicks.cast_signed());
            claim.execute(pool).await?.rows_affected() == 1
        })
    }

    async fn release(&self, link: &Link) -> StoreResult<()> {
        on_pool!(&self.writers, |pool| {
            let mut transaction = pool.begin().await?;
            query(RELEASE)
                .bind(link.key.domain.0)
                .bind(link.key.code.as_str())
                .bind(link.id.0)
                .execute(&mut *transaction)
                .await?;
            announce!(transaction, Change::Link(link.key.clone()));
            transaction.commit().await?;
        })
    }

    async fn shared_code(&self, url: &UrlDigest) -> StoreResult<Option<Code>> {
        let code: Option<String> = on_pool!(&self.readers, |pool| {
            query_scalar("SELECT code FROM shared_codes WHERE url_md5 = $1")
                .bind(url.as_str())
                .fetch_optional(pool)
                .await?
        })?;
        code.as_deref().map(stored_code).transpose()
    }

    async fn share(&self, url: &UrlDigest, code: &Code, replacing: Option<&Code>) -> StoreResult<Code> {
        let shared: String = on_pool!(&self.writers, |pool| {
            let mut transaction = pool.begin().await?;
            let share =
                query_scalar(SHARE).bind(url.as_str()).bind(code.as_str()).bind(replacing.map(Code::as_str));
            let shared = share.fetch_one(&mut *transaction).await?;
            transaction.commit().await?;
            shared
        })?;
        stored_code(&shared)
    }
}
