//! Removing a domain or a workspace, with all its links.

use super::Links;
use crate::{
    error::Error,
    model::{Host, Link, Workspace},
    store::{LinkRef, LinkWrite},
};

const DELETED_AT_ONCE: usize = 1000;

impl Links {
    /// Deletes a custom domain with its links and its map. Its claim goes last, so a delete that was cut off can be sent again.
    pub async fn delete_domain(&self, workspace: &Workspace, host: &Host, force: bool) -> Result<(), Error> {
        let domain = self.tenants.domain(workspace, host).await?;
        if domain.id == workspace.home {
            return Err(Error::Conflict("The workspace's own host cannot be deleted.".to_owned()));
        }
        if !force && self.maps.size(domain.id).await?.total() > 0 {
            return Err(Error::Conflict(format!(
                "{host} has a URL map. Empty it first, or send force=true."
            )));
        }
        let mut entries = self.listing(workspace.id).values("").await?;
        entries.retain(|entry| entry.key.domain == domain.id);
        for entries in entries.chunks(DELETED_AT_ONCE).filter(|_| !force) {
            if !self.follow_entries(workspace.id, entries).await?.is_empty() {
                return Err(Error::Conflict(format!(
                    "{host} has links. Delete them first, or send force=true."
                )));
            }
        }
        self.tenants.release_host(&domain).await?;
        // No tombstones: the domain's id is never used again.
        for entries in entries.chunks(DELETED_AT_ONCE) {
            let links = self.follow_entries(workspace.id, entries).await?;
            let links: Vec<_> = links.iter().collect();
            self.store
                .remove_links(&links.iter().map(|link| LinkRef::from(*link)).collect::<Vec<_>>())
                .await?;
            self.unreserve(workspace.id, &links, None).await?;
            self.remove_entries(workspace.id, &links).await?;
        }
        self.maps.purge(domain.id).await?;
        self.tenants.drop_claim(workspace.id, host).await
    }

    /// Removes all of a deleted workspace's links and domains. Its codes on the root stay taken.
    pub async fn purge(&self, workspace: &Workspace) -> Result<(), Error> {
        while let Some(domain) = self.tenants.domains(workspace.id, None, 1).await?.pop() {
            self.delete_domain(workspace, &domain.host, true).await?;
        }
        let listing = self.listing(workspace.id);
        loop {
            let page = listing.page("", "", DELETED_AT_ONCE as u16).await?;
            let entries: Vec<_> = page.iter().map(|(_, entry)| entry.clone()).collect();
            let links = self.follow_entries(workspace.id, &entries).await?;
            let soft_delete =
                |link: &Link| LinkWrite { link: link.tombstone(), replacing: Some(link.revision) };
            if page.is_empty() {
                break;
            } else if !self
                .store
                .put_links(&links.iter().map(soft_delete).collect::<Vec<_>>())
                .await?
                .contains(&false)
            {
                listing.swap(page.into_iter().map(|(key, entry)| (key, Some(entry), None))).await?;
            }
        }
        self.plain_links(workspace.id).clear().await?;
        Ok(self.reservations(workspace.id).clear().await?)
    }
}
