//! Changes and deletes a workspace's links.
//!
//! An edit reads the link and writes it back only if nobody else has written it meanwhile. Otherwise it
//! applies its patch to the newer link, so that two edits at the same moment both take effect.

use std::sync::Arc;

use super::{
    index::reservations::{self, RETRY_PAUSE, ReservationRequest, ReservationStatus, UniqueKey},
    input::{LinkAddress, LinkInput, apply_patch},
    search::LinkSearch,
    write::{LinkChange, LinkWriter, WriteContext},
};
use crate::{
    error::Error,
    model::{Host, Link, LinkHandle, SettingsPatch, WorkspaceId},
    store::Store,
    support::clock::Clock,
    tenants::Tenants,
};

pub struct LinkEditor {
    store: Arc<dyn Store>,
    tenants: Arc<Tenants>,
    search: Arc<LinkSearch>,
    writer: LinkWriter,
    clock: Clock,
}

impl LinkEditor {
    pub(super) fn new(
        store: &Arc<dyn Store>,
        tenants: &Arc<Tenants>,
        search: &Arc<LinkSearch>,
        writer: &LinkWriter,
        clock: &Clock,
    ) -> Self {
        Self {
            store: Arc::clone(store),
            tenants: Arc::clone(tenants),
            search: Arc::clone(search),
            writer: writer.clone(),
            clock: clock.clone(),
        }
    }

    pub async fn update(
        &self,
        context: &WriteContext<'_>,
        handle: LinkHandle,
        input: &LinkInput,
    ) -> Result<Link, Error> {
        let WriteContext { workspace, root, .. } = context;
        let link = self.search.get(workspace.id, handle).await?;
        let origin = self.tenants.directory().sites().link_origin(&link, workspace, root);
        check_address_is_unchanged(input, &link, origin.host())?;
        check_not_banned(&link)?;
        let address = LinkAddress { host: origin.host(), code: &link.key.code };
        let patch = input.to_patch(&address, &self.tenants, root, self.clock.now()).await?;
        self.write_patch(context, link, &patch).await
    }

    /// The tombstone keeps the code for the workspace, so nobody else can take over the link's visitors.
    pub async fn delete(&self, context: &WriteContext<'_>, handle: LinkHandle) -> Result<(), Error> {
        loop {
            let old = self.search.get(context.workspace.id, handle).await?;
            if self.writer.write_one(&context.actor, LinkChange::SoftDelete { old }).await?.is_some() {
                return Ok(());
            }
        }
    }

    async fn write_patch(
        &self,
        context: &WriteContext<'_>,
        mut old: Link,
        patch: &SettingsPatch,
    ) -> Result<Link, Error> {
        let workspace = context.workspace.id;
        let handle = old.handle();
        let patched =
            |link: &Link| check_not_banned(link).and_then(|()| apply_patch(link.clone(), patch.clone()));
        let mut new = patched(&old)?;
        loop {
            if self.reserve_external_id(workspace, &old, &new).await?
                && let Some(link) = self
                    .writer
                    .write_one(&context.actor, LinkChange::Update { old, new: new.clone() })
                    .await?
            {
                return Ok(link);
            }
            let reread = self.search.get(workspace, handle).await;
            let current = reread.as_ref().ok().cloned();
            match reread.and_then(|link| Ok((patched(&link)?, link))) {
                Ok(next_try) => (new, old) = next_try,
                Err(error @ Error::Store(_)) => return Err(error),
                Err(error) => {
                    // Other requests must not wait for an `external_id` that this link will never have.
                    let unneeded =
                        reservations::find_unneeded(&*self.store, &[(&new, current.as_ref())]).await?;
                    reservations::release(&*self.store, unneeded).await?;
                    return Err(error);
                }
            }
        }
    }

    /// False if the caller must read the link again and retry.
    async fn reserve_external_id(
        &self,
        workspace: WorkspaceId,
        old: &Link,
        new: &Link,
    ) -> Result<bool, Error> {
        let Some(id) =
            new.details.external_id.as_ref().filter(|id| Some(*id) != old.details.external_id.as_ref())
        else {
            return Ok(true);
        };
        let key = UniqueKey::for_external_id(id);
        let replacing = match reservations::status(&*self.store, workspace, &key, self.clock.now()).await? {
            ReservationStatus::Free { abandoned } => abandoned,
            // The link's own reservation is renewed, because an earlier edit may be about to release it.
            ReservationStatus::Pending(own) if own.link.id == new.id => Some(own),
            ReservationStatus::Taken(other) if other.id != new.id => {
                return Err(Error::taken("external_id", format_args!("the link {} has it.", other.handle())));
            }
            _ => {
                tokio::time::sleep(RETRY_PAUSE).await;
                return Ok(false);
            }
        };
        let request = ReservationRequest { key, link: new.into(), replacing };
        Ok(reservations::reserve(&*self.store, workspace, vec![request], self.clock.now()).await? == [true])
    }
}

/// A client may send back the link's own code and domain, but no others.
fn check_address_is_unchanged(input: &LinkInput, link: &Link, host: &Host) -> Result<(), Error> {
    for (field, is_changed) in [
        ("code", input.parsed_code()?.is_some_and(|code| code != link.key.code)),
        ("domain", input.parsed_domain()?.is_some_and(|domain| domain != *host)),
        ("code_length", input.code_length.is_some()),
        ("reuse", input.reuse.is_some()),
    ] {
        if is_changed {
            return Err(Error::invalid(field, "can only be set when a link is made"));
        }
    }
    Ok(())
}

fn check_not_banned(link: &Link) -> Result<(), Error> {
    if link.details.options.banned {
        return Err(Error::Forbidden("This link was banned by the operator of the service."));
    }
    Ok(())
}
