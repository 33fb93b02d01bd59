//! Every tenant's host, the suspensions and the blocklist, whole and in memory. So a visit needs
//! no I/O to learn whose a host is, also during an outage and for a host that is nobody's.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;
use tokio::sync::Mutex;

use super::tables::{ACTIVE_CLAIMS, BLOCKS, CLAIMS, Tables, WORKSPACES, claim_key};
use crate::{
    error::Error,
    model::{ActiveClaim, Claim, DomainSettings, Host, Location, Site, Sites, Stage, Workspace, WorkspaceId},
    store::{Store, StoreResult},
};

pub struct Directory {
    tables: Tables,
    sites: Sites,
    contents: RwLock<Contents>,
    /// Held from a read of the store until its result is in place, so that an older cannot overtake.
    reading: Mutex<()>,
}

pub struct TenantHost {
    pub name: Host,
    pub claim: ActiveClaim,
    pub settings: DomainSettings,
    /// If not, it is the workspace's own host, which has no map and no origin.
    pub is_custom: bool,
}

#[derive(Default)]
struct Contents {
    hosts: HashMap<Host, Arc<TenantHost>>,
    /// The workspaces that are suspended, though open, or deleted.
    stopped: HashMap<WorkspaceId, Stage>,
    blocked: HashSet<String>,
}

impl Directory {
    /// Empty until it is loaded.
    pub fn new(store: Arc<dyn Store>, sites: Sites) -> Self {
        Self { tables: Tables(store), sites, contents: RwLock::default(), reading: Mutex::default() }
    }

    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    pub fn site(&self, host: &str) -> Site {
        self.known_site(host).unwrap_or_else(|| self.sites.default_site())
    }

    /// The site of a host of ours or of a tenant, in any spelling.
    pub fn known_site(&self, host: &str) -> Option<Site> {
        let exact = |name: &str| {
            self.sites
                .named(name)
                .or_else(|| Some(Site::Tenant(self.contents.read().hosts.get(name)?.claim.domain)))
        };
        // Nearly every request spells the host as we do, which spares the parse.
        exact(Host::split_port(host).0).or_else(|| exact(Host::parse(host).ok()?.as_str()))
    }

    /// In any spelling.
    pub fn tenant(&self, host: &str) -> Option<Arc<TenantHost>> {
        let exact = |name: &str| self.contents.read().hosts.get(name).cloned();
        exact(Host::split_port(host).0).or_else(|| exact(Host::parse(host).ok()?.as_str()))
    }

    pub fn is_workspace_host(&self, host: &Host) -> bool {
        // No custom domain can be under the root.
        self.sites.reserves(host) && self.contents.read().hosts.contains_key(host)
    }

    /// Whether visits to the workspace's links and hosts are served.
    pub fn check_served(&self, workspace: WorkspaceId) -> Result<(), Error> {
        match self.contents.read().stopped.get(&workspace) {
            None => Ok(()),
            Some(Stage::Active) => Err(Error::Stopped),
            Some(Stage::Deleted | Stage::Purged) => Err(Error::NoSuchLink),
        }
    }

    pub fn is_blocked(&self, location: &Location) -> bool {
        let blocked = &self.contents.read().blocked;
        let mut names = std::iter::successors(Some(&*location.host), |name| Some(name.split_once('.')?.1));
        !blocked.is_empty() && names.any(|name| blocked.contains(name))
    }

    pub async fn load(&self) -> StoreResult<()> {
        let _reading = self.reading.lock().await;
        let mut contents = Contents::default();
        let holders: HashMap<_, _> = self.tables.active_claims().all("").await?.into_iter().collect();
        for claim in self.tables.claims().values("").await? {
            if holders.get(claim.host.as_str()) == Some(&claim.as_active()) {
                contents.serve(claim);
            }
        }
        for workspace in self.tables.workspaces().values("").await? {
            contents.set_workspace(workspace, &self.sites);
        }
        contents.blocked.extend(self.tables.blocks().all("").await?.into_iter().map(|(host, _)| host));
        // The old contents are freed after the lock is.
        let _old = std::mem::replace(&mut *self.contents.write(), contents);
        Ok(())
    }

    /// Reads one record again, as the change feed names it.
    pub async fn refresh(&self, collection: &str, key: &str) -> StoreResult<()> {
        let _reading = self.reading.lock().await;
        match collection {
            WORKSPACES => {
                if let Some(workspace) = self.tables.workspaces().get(key).await? {
                    self.contents.write().set_workspace(workspace, &self.sites);
                }
            }
            CLAIMS | ACTIVE_CLAIMS => {
                if let Some(Ok(host)) = key.rsplit('/').next().map(Host::parse) {
                    self.refresh_host(&host).await?;
                }
            }
            BLOCKS => match self.tables.blocks().get(key).await? {
                Some(_) => _ = self.contents.write().blocked.insert(key.to_owned()),
                None => _ = self.contents.write().blocked.remove(key),
            },
            _ => {}
        }
        Ok(())
    }

    async fn refresh_host(&self, host: &Host) -> StoreResult<()> {
        let mut claim = None;
        if let Some(holder) = self.tables.active_claims().get(host.as_str()).await? {
            claim = self
                .tables
                .claims()
                .get(&claim_key(holder.workspace, host))
                .await?
                .filter(|claim| claim.id == holder.domain);
        }
        match claim {
            Some(claim) => self.contents.write().serve(claim),
            None => _ = self.contents.write().hosts.remove(host),
        }
        Ok(())
    }
}

impl Contents {
    fn serve(&mut self, claim: Claim) {
        self.insert(TenantHost {
            claim: claim.as_active(),
            name: claim.host,
            settings: claim.settings,
            is_custom: true,
        });
    }

    fn insert(&mut self, host: TenantHost) {
        self.hosts.insert(host.name.clone(), Arc::new(host));
    }

    fn set_workspace(&mut self, workspace: Workspace, sites: &Sites) {
        if workspace.suspended || workspace.stage != Stage::Active {
            self.stopped.insert(workspace.id, workspace.stage);
        } else {
            self.stopped.remove(&workspace.id);
        }
        if let Some(name) = sites.workspace_host(&workspace.name) {
            let holder = ActiveClaim { workspace: workspace.id, domain: workspace.home };
            self.insert(TenantHost { name, claim: holder, settings: workspace.settings, is_custom: false });
        }
    }
}
