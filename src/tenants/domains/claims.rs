//! How a custom domain is claimed, proved and given up.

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

    /// Serves nothing and stops no other claim until it is verified.
    pub async fn claim_domain(
        &self,
        workspace: &Workspace,
        host: Host,
        root: &Origin,
    ) -> Result<Domain, Error> {
        let is_ours = self.directory.sites().reserves(&host)
            || host == *root.host()
            || host == *self.domain_target(root);
        if is_ours || host.is_ip_or_localhost() || !host.as_str().contains('.') {
            return Err(Error::invalid("host", "must be a domain name of your own, such as go.example.com"));
        }
        let key = claim_key(workspace.id, &host);
        let twice = || Error::taken("host", format_args!("the workspace has already added {host}"));
        if self.tables.claims().get(&key).await?.is_some() {
            return Err(twice());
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
            Ok(Domain::claimed(claim, false))
        } else {
            Err(twice())
        }
    }

    /// A domain that is verified stays so, whatever DNS shows now.
    pub async fn verify_domain(&self, workspace: &Workspace, host: &Host) -> Result<Domain, Error> {
        let domain = self.domain(workspace, host).await?;
        let Some(proof) = domain.proof.as_ref().filter(|_| !domain.verified) else {
            return Ok(domain);
        };
        let name = domain.proof_name();
        let shown = match dns::txt_records(&name, self.dns_server).await {
            Ok(records) if records.iter().any(|record| record.trim() == proof) => {
                return self.hand_over(workspace, host).await;
            }
            Ok(records) if records.is_empty() => "DNS shows no TXT record there".to_owned(),
            Ok(records) => format!("DNS shows {:.500}", format!("{records:?}")),
            Err(cause) => format!("the DNS look-up failed ({cause})"),
        };
        Err(Error::invalid(
            "verification",
            format_args!("{name} needs the TXT record \"{proof}\", but {shown}."),
        ))
    }

    /// The operator's word in place of DNS. The plan's limit does not bind the operator.
    pub async fn add_domain(
        &self,
        workspace: &Workspace,
        host: &Host,
        origin: Option<Origin>,
        root: &Origin,
    ) -> Result<Domain, Error> {
        origin.iter().try_for_each(|origin| self.check_origin(host, origin))?;
        match self.claim_domain(&Workspace { plan: None, ..workspace.clone() }, host.clone(), root).await {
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
        self.hand_over(workspace, host).await
    }

    /// Links are keyed by the claim's id, so the new holder inherits nothing.
    async fn hand_over(&self, workspace: &Workspace, host: &Host) -> Result<Domain, Error> {
        let claims = self.tables.claims();
        let holders = self.tables.active_claims();
        let claim = claims.get(&claim_key(workspace.id, host)).await?.ok_or(Error::NoSuch("domain"))?;
        // The last holder's TXT record may still be there, and must not win the host back.
        if let Some(last) = holders.get(host.as_str()).await?.filter(|last| last.workspace != workspace.id) {
            let renew = |claim: Option<Claim>| {
                Ok::<_, Error>(claim.map(|claim| Claim { proof: new_proof(), ..claim }))
            };
            claims.update(&claim_key(last.workspace, host), renew).await?;
        }
        holders.update(host.as_str(), |_| Ok::<_, Error>(Some(claim.as_active()))).await?;
        self.show(ACTIVE_CLAIMS, host.as_str()).await;
        Ok(Domain::claimed(claim, true))
    }

    /// Stops serving the host, if this claim holds it.
    pub async fn release_host(&self, domain: &Domain) -> Result<(), Error> {
        let host = domain.host.as_str();
        self.tables
            .active_claims()
            .update(host, |holder| Ok::<_, Error>(holder.filter(|holder| holder.domain != domain.id)))
            .await?;
        self.show(ACTIVE_CLAIMS, host).await;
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
