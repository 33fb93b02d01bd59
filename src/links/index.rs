//! How a workspace's links are found other than by code.
//!
//! Entries go in before their link and come out after it, so a crash leaves only an entry that
//! dangles. Readers check each link against what they were looking for.

use std::collections::HashMap;

use super::Links;
use crate::{
    model::{Link, LinkHandle, LinkId, WorkspaceId},
    store::{Collection, LinkRef, Store, StoreResult, Table, UrlDigest},
};

const LISTING: &str = "links";
const PLAIN_LINKS: &str = "plain_links";

/// Sorts the newest link first.
pub(super) fn list_key(handle: LinkHandle) -> String {
    format!("{}{:016x}", position_prefix(handle.position), handle.id.0)
}

pub(super) fn position_prefix(position: u64) -> String {
    format!("{:016x}", !position)
}

pub(super) fn handle_in(list_key: &str) -> Option<LinkHandle> {
    let number = u128::from_str_radix(list_key, 16).ok()?;
    Some(LinkHandle { position: !(number >> 64) as u64, id: LinkId(number as i64) })
}

/// The same for links that `reuse` takes for one another.
pub(super) fn likeness(link: &Link) -> String {
    format!(
        "{}/{}/{}/",
        link.key.domain.0,
        UrlDigest::of(&link.url).as_str(),
        u8::from(link.details.forward_query)
    )
}

fn plain_key(link: &Link) -> Option<String> {
    link.is_plain().then(|| format!("{}{:016x}", likeness(link), link.details.position))
}

fn plain_key_beside(link: &Link, other: &Link) -> Option<String> {
    plain_key(link).filter(|key| plain_key(other).as_ref() != Some(key))
}

impl Links {
    /// Every link, by [`list_key`].
    pub(super) fn listing(&self, workspace: WorkspaceId) -> Table<'_, LinkRef> {
        Table::new(&*self.store, Collection::index(LISTING, workspace))
    }

    /// The plain links, by [`likeness`] and then oldest first.
    pub(super) fn plain_links(&self, workspace: WorkspaceId) -> Table<'_, LinkRef> {
        Table::new(&*self.store, Collection::index(PLAIN_LINKS, workspace))
    }

    pub(super) async fn add_entries(&self, workspace: WorkspaceId, links: &[&Link]) -> StoreResult<()> {
        swap_entries(&*self.store, workspace, links, |entry| (None, Some(entry))).await
    }

    pub(super) async fn remove_entries(&self, workspace: WorkspaceId, links: &[&Link]) -> StoreResult<()> {
        swap_entries(&*self.store, workspace, links, |entry| (Some(entry), None)).await
    }

    /// Adds the entry that `link` needs and `other`, another revision of it, does not.
    pub(super) async fn add_entry_beside(
        &self,
        workspace: WorkspaceId,
        link: &Link,
        other: &Link,
    ) -> StoreResult<()> {
        let key = plain_key_beside(link, other);
        self.plain_links(workspace).swap(key.map(|key| (key, None, Some(link.into())))).await.map(drop)
    }

    /// Undoes [`Self::add_entry_beside`].
    pub(super) async fn remove_entry_beside(
        &self,
        workspace: WorkspaceId,
        link: &Link,
        other: &Link,
    ) -> StoreResult<()> {
        let key = plain_key_beside(link, other);
        self.plain_links(workspace).swap(key.map(|key| (key, Some(link.into()), None))).await.map(drop)
    }

    /// For each link, the workspace's oldest that `reuse` takes for it.
    pub(super) async fn plain_twins(
        &self,
        workspace: WorkspaceId,
        links: &[&Link],
    ) -> StoreResult<Vec<Option<Link>>> {
        let table = self.plain_links(workspace);
        let prefixes = links.iter().map(|link| likeness(link)).collect::<Vec<_>>();
        let firsts = table.first_by_prefix(&prefixes).await?;
        let found =
            self.follow_entries(workspace, &firsts.iter().flatten().cloned().collect::<Vec<_>>()).await?;
        let found: HashMap<_, _> = found.into_iter().map(|link| (link.id, link)).collect();
        let mut twins = Vec::with_capacity(links.len());
        for ((link, prefix), first) in links.iter().zip(&prefixes).zip(firsts) {
            let is_twin =
                |other: &Link| other.is_plain() && other.url == link.url && likeness(other) == *prefix;
            twins.push(match first.map(|entry| found.get(&entry.id).filter(|other| is_twin(other))) {
                // The first entry dangles.
                Some(None) => {
                    let entries: Vec<_> =
                        table.page(prefix, "", 10).await?.into_iter().map(|(_, entry)| entry).collect();
                    self.follow_entries(workspace, &entries).await?.into_iter().find(is_twin)
                }
                twin => twin.flatten().cloned(),
            });
        }
        Ok(twins)
    }

    /// The links that these entries still stand for: the workspace's, and not deleted.
    pub(super) async fn follow_entries(
        &self,
        workspace: WorkspaceId,
        entries: &[LinkRef],
    ) -> StoreResult<Vec<Link>> {
        let keys: Vec<_> = entries.iter().map(|entry| entry.key.clone()).collect();
        let found = self.store.links(&keys).await?.into_iter().zip(entries);
        Ok(found
            .filter_map(|(link, entry)| {
                link.filter(|link| link.id == entry.id && is_live_in(link, workspace))
            })
            .collect())
    }
}

async fn swap_entries(
    store: &dyn Store,
    workspace: WorkspaceId,
    links: &[&Link],
    swap: impl Fn(LinkRef) -> (Option<LinkRef>, Option<LinkRef>),
) -> StoreResult<()> {
    let item = |key: String, link: &Link| {
        let (expected, wanted) = swap(link.into());
        (key, expected, wanted)
    };
    let table = |name| Table::new(store, Collection::index(name, workspace));
    table(LISTING).swap(links.iter().map(|link| item(list_key(link.handle()), link))).await?;
    table(PLAIN_LINKS).swap(links.iter().filter_map(|link| Some(item(plain_key(link)?, link)))).await?;
    Ok(())
}

/// Whether [`index_again`] makes this collection.
pub fn is_index(collection: &str) -> bool {
    matches!(collection.split_once(':'), Some((LISTING | PLAIN_LINKS, _)))
}

/// For links of any workspaces that a restore has written.
pub async fn index_again(store: &dyn Store, links: &[Link]) -> StoreResult<()> {
    let mut by_workspace: HashMap<_, Vec<_>> = HashMap::new();
    for link in links {
        if let Some(workspace) = link.workspace.filter(|workspace| is_live_in(link, *workspace)) {
            by_workspace.entry(workspace).or_default().push(link);
        }
    }
    for (workspace, links) in by_workspace {
        swap_entries(store, workspace, &links, |entry| (None, Some(entry))).await?;
    }
    Ok(())
}

pub(super) fn is_live_in(link: &Link, workspace: WorkspaceId) -> bool {
    link.workspace == Some(workspace) && !link.details.options.deleted
}
