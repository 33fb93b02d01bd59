//! `DELETE_EXPIRED_AFTER`.

use std::{convert::Infallible, time::Duration};

use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use super::Links;
use crate::{model::now, store::StoreResult};

/// The walk rests this many times as long as it works, and again after its end.
const REST: u32 = 9;
const SHORTEST_BREAK: Duration = Duration::from_secs(2);

impl Links {
    /// Walks all links, since no index has their dates. Nodes need not take turns: a link is deleted
    /// only if it is unchanged, so one whose date was just put off stays.
    pub async fn keep_deleting_expired(&self, grace: SignedDuration) -> Infallible {
        let (mut cursor, mut walk_began) = (String::new(), Instant::now());
        sleep(SHORTEST_BREAK).await;
        loop {
            let step_began = Instant::now();
            match self.delete_expired_from(&cursor, grace).await.inspect_err(|error| error.report()) {
                Ok(Some(next)) => {
                    cursor = next;
                    sleep(step_began.elapsed() * REST).await;
                }
                outcome => {
                    let rest = if outcome.is_ok() { walk_began.elapsed() * REST } else { Duration::ZERO };
                    sleep(rest.max(SHORTEST_BREAK)).await;
                    (cursor, walk_began) = (String::new(), Instant::now());
                }
            }
        }
    }

    async fn delete_expired_from(&self, cursor: &str, grace: SignedDuration) -> StoreResult<Option<String>> {
        let (links, next) = self.store.walk_links(cursor).await?;
        for link in
            links.iter().filter(|link| link.expires_at.is_some_and(|end| now().duration_since(end) >= grace))
        {
            self.bury(link).await?;
        }
        Ok(next)
    }
}
