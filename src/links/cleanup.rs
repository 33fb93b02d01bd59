//! Deletes many links: those of a domain, those of a workspace, and those that have expired.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{
    index,
    write::{LinkChange, LinkWriter},
};
use crate::{
    error::Error,
    maps::Maps,
    model::{Actor, Host, Link, Workspace, WorkspaceId},
    store::{self, Store, StoreResult},
    support::clock::Clock,
    tenants::Tenants,
};

const BATCH_SIZE: u16 = 1000;

pub struct LinkCleanup {
    store: Arc<dyn Store>,
    tenants: Arc<Tenants>,
    maps: Arc<Maps>,
    writer: LinkWriter,
    clock: Clock,
}

impl LinkCleanup {
    pub(super) fn new(
        store: &Arc<dyn Store>,
        tenants: &Arc<Tenants>,
        maps: &Arc<Maps>,
        writer: &LinkWriter,
        clock: &Clock,
    ) -> Self {
        Self {
            store: Arc::clone(store),
            tenants: Arc::clone(tenants),
            maps: Arc::clone(maps),
            writer: writer.clone(),
            clock: clock.clone(),
        }
    }

    /// Deletes a custom domain with its links and its URL map. The claim is deleted last, so a request that
    /// was interrupted can be sent again.
    pub async fn delete_domain(
        &self,
        actor: &Actor,
        workspace: &Workspace,
        host: &Host,
        force: bool,
    ) -> Result<(), Error> {
        let domain = self.tenants.domain(workspace, host).await?;
        if domain.id == workspace.own_domain {
            return Err(Error::Conflict("The workspace's own host cannot be deleted.".to_owned()));
        }
        if !force && self.maps.size(domain.id).await?.total() > 0 {
            return Err(Error::Conflict(format!(
                "{host} has a URL map. Empty it first, or send force=true."
            )));
        }
        let mut entries = index::link_list(&*self.store, workspace.id).values("").await?;
        entries.retain(|entry| entry.key.domain == domain.id);
        for batch in entries.chunks(BATCH_SIZE.into()).filter(|_| !force) {
            if !index::live_links(&*self.store, workspace.id, batch).await?.is_empty() {
                return Err(Error::Conflict(format!(
                    "{host} has links. Delete them first, or send force=true."
                )));
            }
        }
        self.tenants.release_host(&domain).await?;
        for batch in entries.chunks(BATCH_SIZE.into()) {
            let links = index::live_links(&*self.store, workspace.id, batch).await?;
            // They need no tombstones, because the domain's id is never used again.
            self.writer
                .write(actor, links.into_iter().map(|old| ((), LinkChange::Remove { old })).collect())
                .await?;
        }
        self.maps.purge(domain.id).await?;
        store::purge_domain(&*self.store, domain.id).await?;
        self.tenants.drop_claim(workspace.id, host).await
    }

    /// Deletes a batch of a workspace's links, starting after the list key `after`. Their tombstones keep
    /// their codes taken. It returns the key to continue from, or `None` at the end of the list.
    pub async fn delete_batch_of_workspace(
        &self,
        workspace: WorkspaceId,
        after: &str,
    ) -> StoreResult<Option<String>> {
        let page = index::link_list(&*self.store, workspace).page("", after, BATCH_SIZE).await?;
        let (mut keys, entries): (Vec<_>, Vec<_>) = page.into_iter().unzip();
        // A link that was changed at the same moment is read again.
        while !self.soft_delete(index::live_links(&*self.store, workspace, &entries).await?).await? {}
        Ok(keys.pop())
    }

    /// Deletes the links that expired at least `grace` ago, in one batch of a scan of all links. No index has
    /// their dates. It returns the cursor of the next batch, or `None` at the end.
    pub async fn delete_expired_batch(
        &self,
        cursor: &str,
        grace: SignedDuration,
    ) -> StoreResult<Option<String>> {
        let (mut links, next) = self.store.scan_links(cursor).await?;
        let now = self.clock.now();
        links.retain(|link| link.expires_at.is_some_and(|end| now.duration_since(end) >= grace));
        // A link that was changed at the same moment stays, since its expiry may have been extended.
        self.soft_delete(links).await?;
        Ok(next)
    }

    /// False if another write came first for one of the links.
    async fn soft_delete(&self, links: Vec<Link>) -> StoreResult<bool> {
        let changes = links.into_iter().map(|old| ((), LinkChange::SoftDelete { old })).collect();
        Ok(self
            .writer
            .write(&Actor::System, changes)
            .await?
            .iter()
            .all(|((), tombstone)| tombstone.is_some()))
    }
}
