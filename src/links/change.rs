//! Changing and deleting links. Each reads the link and writes it back only if no one
//! else has meanwhile, so two changes at the same moment both last.

use super::{
    LinkInput, Links,
    unique::{Standing, UniqueName, WAIT},
};
use crate::{
    error::Error,
    model::{Link, LinkHandle, Origin, Workspace, WorkspaceId},
    store::{LinkWrite, StoreResult},
};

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
        while !self.soft_delete(&self.get(workspace, handle).await?).await? {}
        Ok(())
    }

    /// False if another write came first.
    pub(super) async fn soft_delete(&self, link: &Link) -> StoreResult<bool> {
        let is_deleted = self.replace(link, &link.tombstone()).await?;
        if let Some(workspace) = link.workspace.filter(|_| is_deleted) {
            self.remove_entries(workspace, &[link]).await?;
        }
        Ok(is_deleted)
    }

    /// False if another write came first.
    pub(super) async fn replace(&self, old: &Link, new: &Link) -> StoreResult<bool> {
        if let Some(workspace) = new.workspace {
            self.add_entry_beside(workspace, new, old).await?;
        }
        let is_written =
            self.store.put_link(LinkWrite { link: new.clone(), replacing: Some(old.revision) }).await;
        // Also after an error, since the write may have been applied.
        self.cache.invalidate(&new.key);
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
