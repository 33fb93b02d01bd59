//! A workspace's domains: its own host, and the custom ones that it has claimed.

pub(super) mod claims;
pub(super) mod dns;
pub(super) mod settings;

use jiff::Timestamp;

use super::{
    Tenants,
    tables::{claim_key, claims_prefix},
};
use crate::{
    error::Error,
    model::{ActiveClaim, Claim, DomainId, DomainSettings, Host, Origin, Workspace, WorkspaceId},
};

#[derive(Clone, Debug)]
pub struct Domain {
    pub id: DomainId,
    pub host: Host,
    pub verified: bool,
    /// `None` for the workspace's own host, which needs none.
    pub proof: Option<String>,
    pub settings: DomainSettings,
    pub created_at: Timestamp,
}

impl Domain {
    pub(super) fn claimed(claim: Claim, verified: bool) -> Self {
        let Claim { id, host, proof, settings, created_at, .. } = claim;
        Self { id, host, verified, proof: Some(proof), settings, created_at }
    }

    pub fn is_custom(&self) -> bool {
        self.proof.is_some()
    }

    /// Beside the host and not on it, because a name with a CNAME can have no other record.
    pub fn proof_name(&self) -> String {
        format!("_waypost.{}", self.host)
    }
}

/// A domain that a workspace may put links on.
#[derive(Clone, Debug)]
pub struct LinkDomain {
    pub id: DomainId,
    pub host: Host,
    pub is_custom: bool,
}

impl Tenants {
    /// For a command, which names a domain and no workspace.
    pub async fn active_claim(&self, host: &Host) -> Result<ActiveClaim, Error> {
        let holder = self.tables.active_claims().get(host.as_str()).await?;
        holder.ok_or_else(|| {
            Error::invalid(host, "no workspace has verified this domain. See waypost admin add-domain")
        })
    }

    pub async fn workspace_of(&self, host: &Host) -> Result<Workspace, Error> {
        let workspace = self.active_claim(host).await?.workspace;
        self.workspace_by_id(workspace).await?.ok_or(Error::NoSuch("workspace"))
    }

    pub async fn domain(&self, workspace: &Workspace, host: &Host) -> Result<Domain, Error> {
        if let Some(home) = self.home(workspace).filter(|home| home.host == *host) {
            return Ok(home);
        }
        let claim = self.tables.claims().get(&claim_key(workspace.id, host)).await?;
        self.with_verdicts(Vec::from_iter(claim)).await?.pop().ok_or(Error::NoSuch("domain"))
    }

    /// The custom domains, by name, from the first after `after`.
    pub async fn domains(
        &self,
        workspace: WorkspaceId,
        after: Option<&Host>,
        limit: u16,
    ) -> Result<Vec<Domain>, Error> {
        let after = after.map_or_else(String::new, |host| claim_key(workspace, host));
        let claims = self.tables.claims().page(&claims_prefix(workspace), &after, limit).await?;
        self.with_verdicts(claims.into_iter().map(|(_, claim)| claim).collect()).await
    }

    /// The workspace's own host, if the root has a name, and then every custom domain.
    pub async fn all_domains(&self, workspace: &Workspace) -> Result<Vec<Domain>, Error> {
        let claims = self.tables.claims().values(&claims_prefix(workspace.id)).await?;
        Ok(self.home(workspace).into_iter().chain(self.with_verdicts(claims).await?).collect())
    }

    fn home(&self, workspace: &Workspace) -> Option<Domain> {
        Some(Domain {
            id: workspace.home,
            host: self.directory.sites().workspace_host(&workspace.name)?,
            verified: true,
            proof: None,
            settings: workspace.settings.clone(),
            created_at: workspace.created_at,
        })
    }

    pub async fn domain_count(&self, workspace: WorkspaceId) -> Result<u64, Error> {
        Ok(self.tables.claims().all(&claims_prefix(workspace)).await?.len() as u64)
    }

    /// Every domain that may hold links of the workspace, verified or not.
    pub async fn domain_ids(&self, workspace: &Workspace) -> Result<Vec<DomainId>, Error> {
        Ok([self.custom_domain_ids(workspace.id).await?, vec![DomainId::ROOT, workspace.home]].concat())
    }

    pub async fn custom_domain_ids(&self, workspace: WorkspaceId) -> Result<Vec<DomainId>, Error> {
        let claims = self.tables.claims().values(&claims_prefix(workspace)).await?;
        Ok(claims.iter().map(|claim| claim.id).collect())
    }

    /// The hosts that the workspace can put links on. The first is the one that forms choose:
    /// a custom domain, or else the root.
    pub async fn link_hosts(&self, workspace: &Workspace, root: &Origin) -> Result<Vec<Host>, Error> {
        let verified = self.all_domains(workspace).await?.into_iter().filter(|domain| domain.verified);
        let (custom, home): (Vec<_>, Vec<_>) = verified.partition(Domain::is_custom);
        let hosts = custom.into_iter().map(|domain| domain.host).chain([root.host().clone()]);
        Ok(hosts.chain(home.into_iter().map(|domain| domain.host)).collect())
    }

    /// The domain that a link's `domain` field names.
    pub async fn link_domain(
        &self,
        workspace: &Workspace,
        host: &Host,
        root: &Origin,
    ) -> Result<LinkDomain, Error> {
        if host == root.host() {
            return Ok(LinkDomain { id: DomainId::ROOT, host: host.clone(), is_custom: false });
        }
        match self.domain(workspace, host).await {
            Ok(domain) if domain.verified => {
                Ok(LinkDomain { is_custom: domain.is_custom(), id: domain.id, host: domain.host })
            }
            Ok(_) => Err(Error::invalid("domain", format_args!("{host} is not verified yet"))),
            Err(Error::NoSuch(_)) => {
                Err(Error::invalid("domain", format_args!("{host} is not a domain of this workspace")))
            }
            Err(error) => Err(error),
        }
    }

    async fn with_verdicts(&self, claims: Vec<Claim>) -> Result<Vec<Domain>, Error> {
        let hosts: Vec<_> = claims.iter().map(|claim| claim.host.to_string()).collect();
        let holders = self.tables.active_claims().get_many(&hosts).await?;
        let verdict = |(claim, holder): (Claim, _)| {
            let verified = holder == Some(claim.as_active());
            Domain::claimed(claim, verified)
        };
        Ok(claims.into_iter().zip(holders).map(verdict).collect())
    }
}
