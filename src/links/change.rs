//! Changing and deleting links. Each reads the link and writes it back only if no one
//! else has meanwhile, so two changes at the same moment both last.

use super::{
    LinkInput, Links,
    unique::{Standing, UniqueName, WAIT},
};
use crate::{
    error::Error,
    model::{Host, Link, LinkHandle, Origin, Workspace, WorkspaceId},
    store::{LinkRef, LinkWrite, StoreResult},
};

const DELETED_AT_ONCE: usize = 1000;

impl Links {
    pub async fn update(
        &self,
        workspace: &Workspace,
        handle: LinkHandle,
        input: &LinkInput,
        root: &Origin,
    ) -> Result<Link, Error> {
        let mut old = self.get(workspace.id, handle).await?;
        let host = self.host_of(&old, workspace, root);
        for (field, is_changed) in [
            ("code", input.parsed_code()?.is_some_and(|code| code != old.key.code)),
            ("domain", input.parsed_domain()?.is_some_and(|domain| domain != host)),
            ("code_length", input.code_length.is_some()),
            ("reuse", input.reuse.is_some()),
        ] {
            if is_changed {
                return Err(Error::invalid(field, "can only be set when a link is made"));
            }
        }
        let password_hash = input.password_hash().await?;
        let revise = |old: &Link| {
            if old.details.options.banned {
                return Err(Error::Forbidden("This link was banned by the operator of the service."));
            }
            let mut new = old.revised();
            self.apply(input, &mut new, &host, root)?;
            if let Some(hash) = &password_hash {
                new.details.options.password_hash.clone_from(hash);
            }
            Ok(new)
        };
        let mut new = revise(&old)?;
        while !(self.reserve_external_id(workspace.id, &old, &new).await? && self.replace(&old, &new).await?)
        {
            let found = self.get(workspace.id, handle).await;
            let current = found.as_ref().ok().cloned();
            match found.and_then(|link| Ok((revise(&link)?, link))) {
                Ok(next) => (new, old) = next,
                Err(error @ Error::Store(_)) => return Err(error),
                // Others must not wait for an `external_id` that this link will never have.
                Err(error) => {
                    return self
                        .unreserve(workspace.id, &[&new], current.as_ref())
                        .await
                        .map(|()| Err(error))?;
                }
            }
        }
        Ok(new)
    }

    /// The code stays the workspace's, so nobody else can take over the link's traffic.
    pub async fn delete(&self, workspace: WorkspaceId, handle: LinkHandle) -> Result<(), Error> {
        while !self.bury(&self.get(workspace, handle).await?).await? {}
        Ok(())
    }

    /// False if another write came first.
    pub(super) async fn bury(&self, link: &Link) -> StoreResult<bool> {
        let is_deleted = self.replace(link, &link.tombstone()).await?;
        if let Some(workspace) = link.workspace.filter(|_| is_deleted) {
            self.remove_entries(workspace, &[link]).await?;
        }
        Ok(is_deleted)
    }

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
            let bury = |link: &Link| LinkWrite { link: link.tombstone(), replacing: Some(link.revision) };
            if page.is_empty() {
                break;
            } else if !self
                .store
                .put_links(&links.iter().map(bury).collect::<Vec<_>>())
                .await?
                .contains(&false)
            {
                listing.swap(page.into_iter().map(|(key, entry)| (key, Some(entry), None))).await?;
            }
        }
        self.plain_links(workspace.id).clear().await?;
        Ok(self.reservations(workspace.id).clear().await?)
    }

    /// False if another write came first.
    pub(super) async fn replace(&self, old: &Link, new: &Link) -> StoreResult<bool> {
        if let Some(workspace) = new.workspace {
            self.add_entry_beside(workspace, new, old).await?;
        }
        let is_written =
            self.store.put_link(LinkWrite { link: new.clone(), replacing: Some(old.revision) }).await;
        // Also after an error, since the write may have been applied.
        self.cache.forget(&new.key);
        if !is_written? {
            return Ok(false);
        }
        if let Some(workspace) = old.workspace {
            self.remove_entry_beside(workspace, old, new).await?;
            self.unreserve(workspace, &[old], Some(new)).await?;
        }
        Ok(true)
    }

    /// False if the caller must read the link again and retry.
    async fn reserve_external_id(
        &self,
        workspace: WorkspaceId,
        old: &Link,
        new: &Link,
    ) -> Result<bool, Error> {
        let Some(id) =
            new.details.external_id.as_deref().filter(|_| new.details.external_id != old.details.external_id)
        else {
            return Ok(true);
        };
        let name = UniqueName::of_external_id(id);
        match self.standings(workspace, &[&name]).await?.pop() {
            Some(Standing::Free(dead)) => Ok(self.reserve(workspace, [(&name, new, dead)]).await? == [true]),
            Some(Standing::Held(other)) if other.id != new.id => {
                Err(Error::taken("external_id", format_args!("the link {} has it.", other.handle())))
            }
            // This link's own, from a try that lost to another change.
            Some(Standing::Pending(link)) if link == new.id => Ok(true),
            _ => {
                tokio::time::sleep(WAIT).await;
                Ok(false)
            }
        }
    }
}
