//! Brings the indexes back in line with the links, while nodes keep writing both.

use std::collections::{HashMap, HashSet};

use super::{
    entry::{IndexEntry, IndexValue},
    reservations::{self, ABANDONED_AFTER, ReservationRequest, ReservationStatus, UniqueKey},
    storage,
};
use crate::{
    model::{Link, WorkspaceId},
    store::{
        Collection, LinkRef, Repair, Store, StoreResult, Table,
        collections::{self, RESERVATIONS, Rebuild},
    },
    support::clock::Clock,
};

const PAGE_SIZE: u16 = 500;
/// How many entries with no link are collected before one wait for [`ABANDONED_AFTER`]. About 20 MB.
const MAX_SUSPECTS: usize = 100_000;

/// Removes the entries that have no link, and adds the missing entries of the `active` workspaces.
pub async fn repair_indexes(
    store: &dyn Store,
    active: &HashSet<WorkspaceId>,
    clock: &Clock,
    repair: &mut Repair,
) -> StoreResult<()> {
    let mut index_repair = IndexRepair { store, clock, repair };
    // Removing comes first, so that an entry which a writer needed again at that moment is put back.
    index_repair.remove_abandoned().await?;
    index_repair.add_missing(active).await
}

struct IndexRepair<'a> {
    store: &'a dyn Store,
    clock: &'a Clock,
    repair: &'a mut Repair,
}

impl IndexRepair<'_> {
    async fn remove_abandoned(&mut self) -> StoreResult<()> {
        let mut suspects = Vec::new();
        let mut with_reservations = Vec::new();
        for name in self.store.collections().await? {
            match collections::identify(&name) {
                Some((&RESERVATIONS, Some(id))) => with_reservations.push(WorkspaceId(id)),
                Some((kind, Some(id))) if kind.rebuild == Rebuild::FromLinks => {
                    self.collect_suspects(&kind.of_workspace(WorkspaceId(id)), &mut suspects).await?;
                }
                _ => {}
            }
        }
        self.remove_suspects(&mut suspects).await?;
        for workspace in with_reservations {
            self.remove_abandoned_reservations(workspace).await?;
        }
        Ok(())
    }

    /// A suspect is an entry that no link needs at this moment.
    async fn collect_suspects(
        &mut self,
        collection: &Collection,
        suspects: &mut Vec<IndexEntry>,
    ) -> StoreResult<()> {
        let table = Table::<IndexValue>::new(self.store, collection.clone());
        let mut after = String::new();
        loop {
            let page = table.page("", &after, PAGE_SIZE).await?;
            let Some((last_key, _)) = page.last() else { return Ok(()) };
            after = last_key.clone();
            let entry = |(key, value)| IndexEntry { collection: collection.clone(), key, value };
            suspects.extend(self.filter_by_need(page.into_iter().map(entry).collect(), false).await?);
            if suspects.len() >= MAX_SUSPECTS {
                self.remove_suspects(suspects).await?;
            }
        }
    }

    /// A writer adds its entries before its link, so this first waits for the writers that are under way.
    async fn remove_suspects(&mut self, suspects: &mut Vec<IndexEntry>) -> StoreResult<()> {
        if !suspects.is_empty() {
            self.clock.sleep(ABANDONED_AFTER).await;
        }
        for page in std::mem::take(suspects).chunks(PAGE_SIZE.into()) {
            let unneeded = self.filter_by_need(page.to_vec(), false).await?;
            // A writer that lost a race has removed its own entries by now.
            let abandoned = self.filter_by_presence(unneeded, true).await?;
            abandoned.iter().for_each(|entry| self.repair.count_removed(&entry.collection, 1));
            if !self.repair.dry_run {
                storage::remove(self.store, abandoned).await?;
            }
        }
        Ok(())
    }

    async fn remove_abandoned_reservations(&mut self, workspace: WorkspaceId) -> StoreResult<()> {
        let table = reservations::table(self.store, workspace);
        let mut after = String::new();
        loop {
            let page = table.page("", &after, PAGE_SIZE).await?;
            let Some((last_key, _)) = page.last() else { return Ok(()) };
            after = last_key.clone();
            let keys: Vec<_> = page.into_iter().map(|(key, _)| UniqueKey(key)).collect();
            let now = self.clock.now();
            let mut removals = Vec::new();
            for (key, status) in
                reservations::with_statuses(self.store, workspace, keys, |key| Some(key), now).await?
            {
                if let ReservationStatus::Free { abandoned: abandoned @ Some(_) } = status {
                    removals.push((key.0, abandoned, None));
                }
            }
            self.repair.count_removed(&RESERVATIONS.of_workspace(workspace), removals.len());
            if !self.repair.dry_run {
                table.swap(removals).await?;
            }
        }
    }

    async fn add_missing(&mut self, active: &HashSet<WorkspaceId>) -> StoreResult<()> {
        let mut highest_position = 0;
        // With no workspace there is nothing to index, however many anonymous links there are.
        let mut cursor = Some(String::new()).filter(|_| !active.is_empty());
        while let Some(start) = cursor {
            let (mut links, next) = self.store.scan_links(&start).await?;
            cursor = next;
            links.retain(|link| link.workspace.is_some_and(|workspace| active.contains(&workspace)));
            highest_position =
                links.iter().map(|link| link.details.position).fold(highest_position, u64::max);
            self.add_missing_entries(&links).await?;
            self.add_missing_external_ids(&links).await?;
        }
        // A failover can lose increments, and the counter would then give a position to a second link.
        self.repair.counter_raised_by = highest_position.saturating_sub(self.store.counter().await?);
        if !self.repair.dry_run && self.repair.counter_raised_by > 0 {
            self.store.next_counter(self.repair.counter_raised_by).await?;
        }
        Ok(())
    }

    async fn add_missing_entries(&mut self, links: &[Link]) -> StoreResult<()> {
        let absent =
            self.filter_by_presence(links.iter().flat_map(IndexEntry::all_of).collect(), false).await?;
        // The links are read again, because one may have changed since the scan, or may change during the write.
        let missing = self.filter_by_need(absent, true).await?;
        missing.iter().for_each(|entry| self.repair.count_added(&entry.collection, 1));
        if !self.repair.dry_run {
            storage::add(self.store, missing.clone()).await?;
            storage::remove_if_unused(self.store, missing).await?;
        }
        Ok(())
    }

    /// A reservation for a link that changed meanwhile does no harm: readers check it, and it is abandoned soon.
    async fn add_missing_external_ids(&mut self, links: &[Link]) -> StoreResult<()> {
        let mut by_workspace = HashMap::<_, Vec<_>>::new();
        for link in links {
            if let Some((workspace, id)) = link.workspace.zip(link.details.external_id.as_deref()) {
                by_workspace
                    .entry(workspace)
                    .or_default()
                    .push((UniqueKey::for_external_id(id), LinkRef::from(link)));
            }
        }
        for (workspace, wanted) in by_workspace {
            let now = self.clock.now();
            let statuses =
                reservations::with_statuses(self.store, workspace, wanted, |(key, _)| Some(key), now).await?;
            let mut requests = Vec::new();
            for ((key, link), status) in statuses {
                if let ReservationStatus::Free { abandoned } = status {
                    requests.push(ReservationRequest { key, link, abandoned });
                }
            }
            self.repair.count_added(&RESERVATIONS.of_workspace(workspace), requests.len());
            if !self.repair.dry_run {
                reservations::reserve(self.store, workspace, requests, now).await?;
            }
        }
        Ok(())
    }

    /// The entries that their links need now, or with `is_needed` false those that they do not.
    async fn filter_by_need(
        &self,
        entries: Vec<IndexEntry>,
        is_needed: bool,
    ) -> StoreResult<Vec<IndexEntry>> {
        let mut found = self.store.with_links(entries, |entry| Some(&entry.value.link)).await?;
        found.retain(|(entry, link)| link.as_ref().is_some_and(|link| entry.is_needed_by(link)) == is_needed);
        Ok(found.into_iter().map(|(entry, _)| entry).collect())
    }

    /// The entries that are stored now, or with `is_stored` false those that are not.
    async fn filter_by_presence(
        &self,
        entries: Vec<IndexEntry>,
        is_stored: bool,
    ) -> StoreResult<Vec<IndexEntry>> {
        let mut kept = Vec::new();
        for (collection, entries) in storage::by_collection(entries) {
            let keys: Vec<_> = entries.iter().map(|(key, _)| key.clone()).collect();
            let stored = Table::<IndexValue>::new(self.store, collection.clone()).get_many(&keys).await?;
            for ((key, value), stored) in entries.into_iter().zip(stored) {
                if stored.is_some() == is_stored {
                    kept.push(IndexEntry { collection: collection.clone(), key, value });
                }
            }
        }
        Ok(kept)
    }
}
