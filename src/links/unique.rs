//! Keeps racing requests from making two links where one was asked for: by `external_id`, or by `reuse`.
//!
//! A request reserves the name for its link before it writes that link. Others who find a young
//! reservation with no link yet wait for it. One that is old is from a crash, and is taken over.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Links, index};
use crate::{
    model::{Link, LinkId, WorkspaceId, now},
    store::{Collection, LinkRef, StoreResult, Table},
};

const LEASE: Duration = Duration::from_secs(10);
/// Later than this after its reservation a link is not written, since the lease could end meanwhile.
pub(super) const TIME_TO_WRITE: Duration = Duration::from_secs(6);
pub(super) const WAIT: Duration = Duration::from_millis(15);

/// What at most one link of a workspace may answer to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct UniqueName(String);

impl UniqueName {
    pub fn of_external_id(id: &str) -> Self {
        Self(format!("id/{}", hex::encode(&Sha256::digest(id)[..16])))
    }

    pub fn for_reuse(link: &Link) -> Self {
        Self(format!("url/{}", index::likeness(link)))
    }

    /// The names that a link answers to, whether or not it has reserved them.
    fn all_of(link: &Link) -> impl Iterator<Item = Self> {
        let external = link.details.external_id.as_deref().map(Self::of_external_id);
        external.into_iter().chain(link.is_plain().then(|| Self::for_reuse(link)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reservation {
    link: LinkRef,
    at: Timestamp,
}

#[derive(Clone, Debug)]
pub(super) enum Standing {
    /// With the dead reservation to replace, if there is one.
    Free(Option<Reservation>),
    Held(Box<Link>),
    /// Reserved for this link. Ask again after [`WAIT`].
    Pending(LinkId),
}

impl Links {
    pub(super) fn reservations(&self, workspace: WorkspaceId) -> Table<'_, Reservation> {
        Table::new(&*self.store, Collection::index("unique", workspace))
    }

    pub(super) async fn standings(
        &self,
        workspace: WorkspaceId,
        names: &[&UniqueName],
    ) -> StoreResult<Vec<Standing>> {
        let reservations = self.reservations(workspace).get_many(&keys(names.iter().copied())).await?;
        let link_keys: Vec<_> =
            reservations.iter().flatten().map(|reservation| reservation.link.key.clone()).collect();
        let mut links = self.store.links(&link_keys).await?.into_iter();

        let standing = |(name, reservation): (&&UniqueName, Option<Reservation>)| {
            let Some(reservation) = reservation else {
                return Standing::Free(None);
            };
            match links.next().flatten().filter(|link| link.id == reservation.link.id) {
                Some(link) if UniqueName::all_of(&link).any(|own| own == **name) => {
                    Standing::Held(link.into())
                }
                _ if now().duration_since(reservation.at).unsigned_abs() < LEASE => {
                    Standing::Pending(reservation.link.id)
                }
                _ => Standing::Free(Some(reservation)),
            }
        };
        Ok(names.iter().zip(reservations).map(standing).collect())
    }

    /// Each item is a name, the link that wants it, and what [`Standing::Free`] held. False for a lost race.
    pub(super) async fn reserve(
        &self,
        workspace: WorkspaceId,
        items: impl IntoIterator<Item = (&UniqueName, &Link, Option<Reservation>)>,
    ) -> StoreResult<Vec<bool>> {
        let swap = |(name, link, dead): (&UniqueName, &Link, _)| {
            (name.0.clone(), dead, Some(Reservation { link: link.into(), at: now() }))
        };
        self.reservations(workspace).swap(items.into_iter().map(swap)).await
    }

    /// Gives up the names that each link has reserved, but those that `kept` answers to.
    pub(super) async fn unreserve(
        &self,
        workspace: WorkspaceId,
        links: &[&Link],
        kept: Option<&Link>,
    ) -> StoreResult<()> {
        let is_kept =
            |name: &UniqueName| kept.is_some_and(|kept| UniqueName::all_of(kept).any(|own| own == *name));
        let names = links.iter().flat_map(|link| UniqueName::all_of(link).map(|name| (name, link.id)));
        let names: Vec<_> = names.filter(|(name, _)| !is_kept(name)).collect();
        let table = self.reservations(workspace);
        let found = table.get_many(&keys(names.iter().map(|(name, _)| name))).await?;
        let own = names
            .into_iter()
            .zip(found)
            .filter(|((_, id), found)| found.as_ref().is_some_and(|found| found.link.id == *id));
        table.swap(own.map(|((name, _), found)| (name.0, found, None))).await.map(drop)
    }
}

fn keys<'a>(names: impl Iterator<Item = &'a UniqueName>) -> Vec<String> {
    names.map(|name| name.0.clone()).collect()
}
