//! Claims, verifies and releases custom domains.

use super::dns;
use crate::{
    error::Error,
    model::{Claim, DomainId, DomainSettings, Host, Origin, ProxyOrigin, Workspace, WorkspaceId, random_id},
    tenants::{
        Domain, Tenants,
        tables::{ACTIVE_CLAIMS, claim_key},
    },
};

impl Tenants {
    /// Where a custom domain's CNAME must point.
    pub fn domain_target<'a>(&'a self, root: &'a Origin) -> &'a Host {
        self.domain_target.as_ref().unwrap_or(root.host())
    }

    /// Creates an unverified claim. Until it is verified, it serves nothing and does not block other
    /// workspaces' claims.
    pub async fn claim_domain(
        &self,
        workspace: &Workspace,
        host: Host,
        root: &Origin,
    ) -> Result<Domain, Error> {
        let is_service_host = self.directory.sites().reserves(&host)
            || host == *root.host()
            || host == *self.domain_target(root);
        if is_service_host || host.is_ip_or_localhost() || !host.as_str().contains('.') {
            return Err(Error::invalid("host", "must be a domain name of your own, such as go.example.com"));
        }
        let key = claim_key(workspace.id, &host);
        let already_claimed = || Error::taken("host", format_args!("the workspace has already added {host}"));
        if self.tables.claims().get(&key).await?.is_some() {
            return Err(already_claimed());
        }
        self.quota(workspace, "custom domains", |plan| plan.domains, self.domain_count(workspace.id))
            .await?
            .take_one()?;
        let claim = Claim {
            id: DomainId(random_id()),
            workspace: workspace.id,
            host: host.clone(),
            proof: new_proof(),
            settings: DomainSettings::default(),
            created_at: self.clock.now(),
        };
        if self.tables.claims().insert(&key, claim.clone()).await? {
            Ok(Domain::from_claim(claim, false))
        } else {
            Err(already_claimed())
        }
    }

    /// Checks the TXT record, and makes the claim active if the record matches. A verified domain stays
    /// verified, whatever DNS shows now.
    pub async fn verify_domain(&self, workspace: &Workspace, host: &Host) -> Result<Domain, Error> {
        let domain = self.domain(workspace, host).await?;
        let Some(proof) = domain.proof.as_ref().filter(|_| !domain.verified) else {
            return Ok(domain);
        };
        let name = domain.proof_name();
        let dns_result = match dns::txt_records(&name, self.dns_server).await {
            Ok(records) if records.iter().any(|record| record.trim() == proof) => {
                return self.activate_claim(workspace, host).await;
            }
            Ok(records) if records.is_empty() => "DNS shows no TXT record there".to_owned(),
            Ok(records) => format!("DNS shows {:.500}", format!("{records:?}")),
            Err(cause) => format!("the DNS look-up failed ({cause})"),
        };
        Err(Error::invalid(
            "verification",
            format_args!("{name} needs the TXT record \"{proof}\", but {dns_result}."),
        ))
    }

    /// Adds a verified domain for the operator, without checking DNS or the plan's quota.
    pub async fn add_domain(
        &self,
        workspace: &Workspace,
        host: &Host,
        origin: Option<Origin>,
        root: &Origin,
    ) -> Result<Domain, Error> {
        if let Some(origin) = &origin {
            self.check_origin_is_external(host, origin)?;
        }
        let without_quotas = Workspace { plan: None, ..workspace.clone() };
        match self.claim_domain(&without_quotas, host.clone(), root).await {
            Ok(_) | Err(Error::Taken { .. }) => {}
            Err(error) => return Err(error),
        }
        if let Some(address) = origin {
            let origin = Some(ProxyOrigin { address, is_trusted: true });
            self.change_claim(workspace.id, host, |old| DomainSettings {
                origin: origin.clone(),
                ..old.clone()
            })
            .await?;
        }
        self.activate_claim(workspace, host).await
    }

    /// Makes the workspace's claim the active one. Links are keyed by the claim's id, so the workspace
    /// inherits no links from the previous claim.
    async fn activate_claim(&self, workspace: &Workspace, host: &Host) -> Result<Domain, Error> {
        let claims = self.tables.claims();
        let active_claims = self.tables.active_claims();
        let claim = claims.get(&claim_key(workspace.id, host)).await?.ok_or(Error::NoSuch("domain"))?;
        // The previous workspace's TXT record may still exist. Its claim gets a new TXT value, so that the
        // old record can no longer verify it.
        if let Some(previous) =
            active_claims.get(host.as_str()).await?.filter(|previous| previous.workspace != workspace.id)
        {
            let replace_proof = |claim: Option<Claim>| {
                Ok::<_, Error>(claim.map(|claim| Claim { proof: new_proof(), ..claim }))
            };
            claims.update(&claim_key(previous.workspace, host), replace_proof).await?;
        }
        active_claims.update(host.as_str(), |_| Ok::<_, Error>(Some(claim.as_active()))).await?;
        self.refresh_directory(ACTIVE_CLAIMS, host.as_str()).await;
        Ok(Domain::from_claim(claim, true))
    }

    /// Stops serving the host, if this domain is its active claim.
    pub async fn release_host(&self, domain: &Domain) -> Result<(), Error> {
        let host = domain.host.as_str();
        self.tables
            .active_claims()
            .update(host, |active| Ok::<_, Error>(active.filter(|active| active.domain != domain.id)))
            .await?;
        self.refresh_directory(ACTIVE_CLAIMS, host).await;
        Ok(())
    }

    /// The last step of deleting a domain, once its host is released and its links are gone.
    pub async fn drop_claim(&self, workspace: WorkspaceId, host: &Host) -> Result<(), Error> {
        Ok(self.tables.claims().remove(&claim_key(workspace, host)).await?)
    }
}

fn new_proof() -> String {
    format!("waypost-verify={}", hex::encode(rand::random::<[u8; 16]>()))
}
