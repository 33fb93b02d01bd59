//! Rebuilds whatever can be derived from other data. It is safe while nodes are running.

use std::collections::{BTreeSet, HashSet};

use crate::{
    error::Error,
    links,
    service::Service,
    store::{
        Collection, Repair,
        collections::{self, Rebuild},
    },
};

/// Corrects the store's counts, and then the indexes. With `dry_run` it only reports what it would change.
pub async fn repair(service: &Service, dry_run: bool) -> Result<Repair, Error> {
    let mut repair = Repair { dry_run, ..Repair::default() };
    // The counts come first, because on Redis they include the order of keys that the next steps scan.
    for name in service.store.collections().await? {
        let collection = Collection::named(&name);
        if service.store.recount(&collection, dry_run).await? {
            repair.note_recount(&collection);
        }
    }
    rebuild_indexes(service, &mut repair).await?;
    Ok(repair)
}

/// Rebuilds each collection that the list of collections gives a source.
pub async fn rebuild_indexes(service: &Service, repair: &mut Repair) -> Result<(), Error> {
    let Service { store, tenants, accounts, jobs, clock, .. } = service;
    let active = async || {
        Ok::<HashSet<_>, Error>(tenants.workspaces().await?.iter().map(|workspace| workspace.id).collect())
    };
    let sources: BTreeSet<_> = collections::ALL.iter().map(|kind| kind.rebuild).collect();
    for source in sources {
        match source {
            Rebuild::Never => {}
            Rebuild::FromLinks => links::repair_indexes(&**store, &active().await?, clock, repair).await?,
            Rebuild::FromTeams => accounts.repair_memberships(&active().await?, repair).await?,
            Rebuild::FromWorkspaces => tenants.repair_workspace_names(repair).await?,
            Rebuild::FromJobs => jobs.repair_index(repair).await?,
        }
    }
    Ok(())
}
