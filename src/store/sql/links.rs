use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use jiff::Timestamp;
use sqlx::{Connection, QueryBuilder, query, query_as, query_scalar};

use super::{ADVANCE, SqlStore, WRITES_IN_A_TRANSACTION, in_key_order, is_usual_length};
use crate::{
    model::{Clicks, Code, DomainId, Link, LinkId, LinkKey, Revision, WorkspaceId},
    store::{
        Change, LinkRef, LinkStore, LinkWrite, StoreResult, UrlDigest, UrlIndexWrite,
        values::{damaged, details_text, stored_code, stored_details, stored_time},
        within_deadline,
    },
};

type Number = Option<i64>;
/// The first column is the key's place in the call.
type Row = (i64, i64, i64, Number, String, Number, Number, Option<String>, i64, i64, Number);

/// The rows follow.
const INSERT: &str = "
    INSERT INTO links (domain_id, code, id, revision, workspace_id, url, created_at, expires_at, details,
                       clicks, bot_clicks, last_clicked_at) ";

/// It counts a row that has the new revision already, so it also tells whether an insert went in.
const REPLACE: &str = "
    UPDATE links
    SET id = $3, revision = $4, workspace_id = $5, url = $6, created_at = $7, expires_at = $8, details = $9,
        clicks = CASE WHEN id = $3 THEN clicks ELSE $10 END,
        bot_clicks = CASE WHEN id = $3 THEN bot_clicks ELSE $11 END,
        last_clicked_at = CASE WHEN id = $3 THEN last_clicked_at ELSE $12 END
    WHERE domain_id = $1 AND code = $2 AND revision IN ($4, $13)";

const REMOVE: &str = "DELETE FROM links WHERE domain_id = $1 AND code = $2 AND id = $3";

const WALK: &str = "SELECT domain_id, code FROM links WHERE (domain_id, code) > ($1, $2) ORDER BY domain_id, code LIMIT 1000";

const SHARE: &str = "
    INSERT INTO shared_codes (url_md5, code) VALUES ($1, $2)
    ON CONFLICT (url_md5) DO UPDATE
    SET code = CASE WHEN shared_codes.code = $3 THEN excluded.code ELSE shared_codes.code END
    RETURNING code";

/// The columns of [`INSERT`].
macro_rules! bind_link {
    ($query:expr, $bind:ident, $link:expr, $details:expr) => {
        $query
            .$bind($link.key.domain.0)
            .$bind($link.key.code.as_str())
            .$bind($link.id.0)
            .$bind($link.revision.0)
            .$bind($link.workspace.map(|workspace| workspace.0))
            .$bind(&$link.url)
            .$bind($link.created_at.map(Timestamp::as_millisecond))
            .$bind($link.expires_at.map(Timestamp::as_millisecond))
            .$bind($details)
            .$bind($link.clicks.people.cast_signed())
            .$bind($link.clicks.bots.cast_signed())
            .$bind($link.clicks.last.map(Timestamp::as_millisecond))
    };
}

// A write with `RETURNING` runs in a transaction: alone, SQLite hands over the row before it
// commits, and a failed commit would go unseen.
#[async_trait]
impl LinkStore for SqlStore {
    async fn next_counter(&self, count: u64) -> StoreResult<u64> {
        self.write_switch.check()?;
        on_pool!(&self.writers, |connection| {
            let mut transaction = connection.begin_with(self.begin(false)).await?;
            let before: i64 = query_scalar(ADVANCE)
                .bind("codes")
                .bind(count.cast_signed())
                .fetch_one(&mut *transaction)
                .await?;
            transaction.commit().await?;
            before.cast_unsigned() + 1
        })
    }

    async fn counter(&self) -> StoreResult<u64> {
        let select = "SELECT value FROM counters WHERE name = 'codes'";
        on_pool!(&self.readers, |connection| query_scalar::<_, i64>(select)
            .fetch_one(connection)
            .await?
            .cast_unsigned())
    }

    async fn link(&self, key: &LinkKey) -> StoreResult<Option<Link>> {
        let store = self.clone();
        let trip = move |keys: Vec<_>| {
            let store = store.clone();
            async move { store.read_links(&keys).await }
        };
        within_deadline(self.link_reads.call((), key.clone(), trip)).await?
    }

    async fn links(&self, keys: &[LinkKey]) -> StoreResult<Vec<Option<Link>>> {
        self.read_links(keys).await?.into_iter().collect()
    }

    async fn put_links(&self, writes: &[LinkWrite]) -> StoreResult<Vec<bool>> {
        let details =
            writes.iter().map(|write| details_text(&write.link.details)).collect::<StoreResult<Vec<_>>>()?;
        let mut written = vec![false; writes.len()];
        for places in in_key_order(writes, |write| &write.link.key).chunks(WRITES_IN_A_TRANSACTION) {
            self.write_switch.check()?;
            on_pool!(&self.writers, |connection| {
                let mut transaction = connection.begin_with(self.begin(true)).await?;
                let new = places.iter().filter(|place| writes[**place].replacing.is_none());
                let new_count = new.clone().count() as u64;
                let mut inserted = 0;
                if new_count > 0 {
                    let mut insert = QueryBuilder::new(INSERT);
                    insert.push_values(new, |mut row, &place| {
                        bind_link!(row, push_bind, writes[place].link, &details[place]);
                    });
                    inserted = insert
                        .push(" ON CONFLICT DO NOTHING")
                        .build()
                        .persistent(is_usual_length(new_count as usize))
                        .execute(&mut *transaction)
                        .await?
                        .rows_affected();
                }
                let mut changes = Vec::new();
                for &place in places {
                    let LinkWrite { link, replacing } = &writes[place];
                    written[place] = replacing.is_none() && inserted == new_count
                        || bind_link!(query(REPLACE), bind, link, &details[place])
                            .bind(replacing.map(|revision| revision.0))
                            .execute(&mut *transaction)
                            .await?
                            .rows_affected()
                            == 1;
                    changes.extend(writes[place].change().filter(|_| written[place]));
                }
                announce!(transaction, changes);
                transaction.commit().await?;
            })?;
        }
        Ok(written)
    }

    async fn remove_links(&self, links: &[LinkRef]) -> StoreResult<()> {
        for places in in_key_order(links, |link| &link.key).chunks(WRITES_IN_A_TRANSACTION) {
            self.write_switch.check()?;
            on_pool!(&self.writers, |connection| {
                let mut transaction = connection.begin_with(self.begin(true)).await?;
                let mut changes = Vec::new();
                for LinkRef { key, id } in places.iter().map(|&place| &links[place]) {
                    query(REMOVE)
                        .bind(key.domain.0)
                        .bind(key.code.as_str())
                        .bind(id.0)
                        .execute(&mut *transaction)
                        .await?;
                    changes.push(Change::Link(key.clone()));
                }
                announce!(transaction, changes);
                transaction.commit().await?;
            })?;
        }
        Ok(())
    }

    async fn scan_links(&self, cursor: &str) -> StoreResult<(Vec<Link>, Option<String>)> {
        let after = cursor.split_once(' ').and_then(|(domain, code)| Some((domain.parse().ok()?, code)));
        let (domain, code): (i64, _) = after.unwrap_or_default();
        let rows: Vec<(i64, String)> = on_pool!(&self.readers, |connection| query_as(WALK)
            .bind(domain)
            .bind(code)
            .fetch_all(connection)
            .await?)?;
        let key = |(domain, code): &(i64, String)| {
            Some(LinkKey { domain: DomainId(*domain), code: Code::parse(code).ok()? })
        };
        let links = self.links(&rows.iter().filter_map(key).collect::<Vec<_>>()).await?;
        Ok((
            links.into_iter().flatten().collect(),
            rows.last().map(|(domain, code)| format!("{domain} {code}")),
        ))
    }

    async fn codes_for_urls(&self, urls: &[UrlDigest]) -> StoreResult<Vec<Option<Code>>> {
        let select = with_rows!(
            self,
            "SELECT url_md5, code FROM ",
            " CROSS JOIN shared_codes WHERE url_md5 = item.value ->> 0"
        );
        let wanted = serde_json::to_string(&urls.iter().map(|url| [url.as_str()]).collect::<Vec<_>>())?;
        let rows: Vec<(String, String)> = on_pool!(&self.readers, |connection| query_as(select)
            .bind(&wanted)
            .fetch_all(connection)
            .await?)?;
        let found: HashMap<_, _> = rows.into_iter().collect();
        urls.iter().map(|url| found.get(url.as_str()).map(|code| stored_code(code)).transpose()).collect()
    }

    async fn put_url_index(&self, shares: &[UrlIndexWrite]) -> StoreResult<Vec<Code>> {
        let mut holders = vec![String::new(); shares.len()];
        for places in in_key_order(shares, |share| &share.url).chunks(WRITES_IN_A_TRANSACTION) {
            self.write_switch.check()?;
            on_pool!(&self.writers, |connection| {
                let mut transaction = connection.begin_with(self.begin(true)).await?;
                // Most are new, and take one statement together.
                let mut insert = QueryBuilder::new("INSERT INTO shared_codes (url_md5, code) ");
                insert.push_values(places, |mut row, &place| {
                    row.push_bind(shares[place].url.as_str()).push_bind(shares[place].code.as_str());
                });
                insert.push(" ON CONFLICT DO NOTHING RETURNING url_md5, code");
                let inserted: HashSet<(String, String)> = insert
                    .build_query_as()
                    .persistent(is_usual_length(places.len()))
                    .fetch_all(&mut *transaction)
                    .await?
                    .into_iter()
                    .collect();
                for &place in places {
                    let UrlIndexWrite { url, code, replacing } = &shares[place];
                    holders[place] = code.to_string();
                    if !inserted.contains(&(url.as_str().to_owned(), code.to_string())) {
                        let share = query_scalar(SHARE).bind(url.as_str()).bind(code.as_str());
                        holders[place] = share
                            .bind(replacing.as_ref().map(Code::as_str))
                            .fetch_one(&mut *transaction)
                            .await?;
                    }
                }
                transaction.commit().await?;
            })?;
        }
        holders.iter().map(|code| stored_code(code)).collect()
    }
}

impl SqlStore {
    /// A damaged row fails alone.
    async fn read_links(&self, keys: &[LinkKey]) -> StoreResult<Vec<StoreResult<Option<Link>>>> {
        let mut links = vec![Ok(None); keys.len()];
        if keys.is_empty() {
            return Ok(links);
        }
        let select = with_rows!(
            self,
            "SELECT CAST(item.value ->> 0 AS BIGINT), links.id, revision, workspace_id, url, created_at, expires_at,
                    details, clicks, bot_clicks, last_clicked_at
             FROM ",
            " CROSS JOIN links WHERE domain_id = CAST(item.value ->> 1 AS BIGINT) AND code = item.value ->> 2"
        );
        let wanted: Vec<_> =
            keys.iter().enumerate().map(|(place, key)| (place, key.domain, &key.code)).collect();
        let wanted = serde_json::to_string(&wanted)?;
        let rows: Vec<Row> = on_pool!(&self.readers, |connection| query_as(select)
            .bind(&wanted)
            .fetch_all(connection)
            .await?)?;
        for row in rows {
            let place = row.0 as usize;
            let key = &keys[row.0 as usize];
            links[place] = link_in(row, key).map(Some).map_err(|cause| damaged(key, &cause));
        }
        Ok(links)
    }
}

fn link_in(row: Row, key: &LinkKey) -> StoreResult<Link> {
    let (_, id, revision, workspace, url, created_at, expires_at, details, people, bots, last) = row;
    Ok(Link {
        key: key.clone(),
        id: LinkId(id),
        revision: Revision(revision),
        workspace: workspace.map(WorkspaceId),
        url,
        created_at: stored_time(created_at)?,
        expires_at: stored_time(expires_at)?,
        details: stored_details(details.as_deref())?,
        clicks: Clicks {
            people: people.cast_unsigned(),
            bots: bots.cast_unsigned(),
            last: stored_time(last)?,
        },
    })
}
