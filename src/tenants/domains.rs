//! A workspace's domains: its own host, and the custom ones that it claims and proves.

use jiff::Timestamp;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    Tenants, dns,
    tables::{CLAIMS, HOLDERS, claim_key, claims_prefix},
};
use crate::{
    error::Error,
    json::{Sent, sent},
    model::{
        Claim, Detours, DomainId, Holder, Host, Origin, Upstream, Workspace, WorkspaceId, now, random_id,
    },
};

#[derive(Clone, Debug)]
pub struct Domain {
    pub id: DomainId,
    pub host: Host,
    pub verified: bool,
    /// `None` for the workspace's own host, which needs none.
    pub proof: Option<String>,
    pub detours: Detours,
    pub created_at: Timestamp,
}

impl Domain {
    fn claimed(claim: Claim, verified: bool) -> Self {
        let Claim { id, host, proof, detours, created_at, .. } = claim;
        Self { id, host, verified, proof: Some(proof), detours, created_at }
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

/// Only the fields sent are changed, and `null` clears one.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DomainChanges {
    /// Where `/` leads.
    #[serde(default, deserialize_with = "sent")]
    #[schema(value_type = Option<String>, example = "https://example.com/")]
    pub root_url: Sent<String>,
    /// Where a path that is no link leads.
    #[serde(default, deserialize_with = "sent")]
    #[schema(value_type = Option<String>, example = "https://example.com/not-found")]
    pub not_found_url: Sent<String>,
    /// The site that a custom domain stands in front of. It gets whatever is neither a link nor a redirect.
    #[serde(default, deserialize_with = "sent")]
    #[schema(value_type = Option<String>, example = json!(null))]
    pub origin: Sent<String>,
    /// Send the origin the public `Host` in place of its own. Default: false.
    #[serde(default, deserialize_with = "sent")]
    #[schema(value_type = Option<bool>, example = false)]
    pub preserve_host: Sent<bool>,
}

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
        if is_ours || host.is_machine() || !host.as_str().contains('.') {
            return Err(Error::invalid("host", "must be a domain name of your own, such as go.example.com"));
        }
        let key = claim_key(workspace.id, &host);
        let twice = || Error::taken("host", format_args!("the workspace has {host} already"));
        if self.tables.claims().get(&key).await?.is_some() {
            return Err(twice());
        }
        self.allowance(workspace, "domains", |plan| plan.domains, self.domain_count(workspace.id))
            .await?
            .take_one()?;
        let claim = Claim {
            id: DomainId(random_id()),
            workspace: workspace.id,
            host: host.clone(),
            proof: new_proof(),
            detours: Detours::default(),
            created_at: now(),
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
            Err(cause) => format!("DNS could not be asked ({cause})"),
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
            let origin = Some(Upstream { address, is_trusted: true });
            self.change_claim(workspace.id, host, |old| Detours { origin: origin.clone(), ..old.clone() })
                .await?;
        }
        self.hand_over(workspace, host).await
    }

    /// For a command, which names a domain and no workspace.
    pub async fn holder_of(&self, host: &Host) -> Result<Holder, Error> {
        let holder = self.tables.holders().get(host.as_str()).await?;
        holder.ok_or_else(|| {
            Error::invalid(host, "no workspace has verified this domain. See waypost admin add-domain")
        })
    }

    pub async fn workspace_of(&self, host: &Host) -> Result<Workspace, Error> {
        let workspace = self.holder_of(host).await?.workspace;
        self.workspaces_by_id(&[workspace]).await?.pop().flatten().ok_or(Error::NoSuch("workspace"))
    }

    /// Links are keyed by the claim's id, so the new holder inherits nothing.
    async fn hand_over(&self, workspace: &Workspace, host: &Host) -> Result<Domain, Error> {
        let (claims, holders) = (self.tables.claims(), self.tables.holders());
        let claim = claims.get(&claim_key(workspace.id, host)).await?.ok_or(Error::NoSuch("domain"))?;
        // The last holder's TXT record may still be there, and must not win the host back.
        if let Some(last) = holders.get(host.as_str()).await?.filter(|last| last.workspace != workspace.id) {
            let renew = |claim: Option<Claim>| {
                Ok::<_, Error>(claim.map(|claim| Claim { proof: new_proof(), ..claim }))
            };
            claims.update(&claim_key(last.workspace, host), renew).await?;
        }
        holders.update(host.as_str(), |_| Ok::<_, Error>(Some(claim.as_holder()))).await?;
        self.show(HOLDERS, host.as_str()).await;
        Ok(Domain::claimed(claim, true))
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
            detours: workspace.detours.clone(),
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
        Ok(self
            .tables
            .claims()
            .values(&claims_prefix(workspace))
            .await?
            .iter()
            .map(|claim| claim.id)
            .collect())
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
            Ok(Domain { id, host, verified: true, proof, .. }) => {
                Ok(LinkDomain { id, host, is_custom: proof.is_some() })
            }
            Ok(_) => Err(Error::invalid("domain", format_args!("{host} is not verified yet"))),
            Err(Error::NoSuch(_)) => {
                Err(Error::invalid("domain", format_args!("{host} is not a domain of this workspace")))
            }
            Err(error) => Err(error),
        }
    }

    pub async fn change_domain(
        &self,
        workspace: &Workspace,
        host: &Host,
        changes: &DomainChanges,
        root: &Origin,
    ) -> Result<Domain, Error> {
        let domain = self.domain(workspace, host).await?;
        let check = |field: &str, sent: &Sent<String>| {
            let Some(Some(text)) = sent else {
                return Ok(sent.clone());
            };
            let destination = self.destination(text, root).map_err(|error| Error::invalid(field, error))?;
            if field == "root_url"
                && Host::of(destination.url()).as_ref() == Some(host)
                && destination.url().path() == "/"
            {
                return Err(Error::invalid(field, "leads back to itself"));
            }
            Ok(Some(Some(destination.text().to_owned())))
        };
        let (root_url, not_found_url) =
            (check("root_url", &changes.root_url)?, check("not_found_url", &changes.not_found_url)?);
        let origin = match &changes.origin {
            // Under the root, a site could set cookies for the dashboard's host.
            Some(Some(_)) if domain.id == workspace.home => {
                return Err(Error::invalid("origin", "can only be set on a custom domain"));
            }
            Some(Some(text)) => Some(Some(self.tenants_origin(workspace, host, text).await?)),
            sent => sent.as_ref().map(|_| None),
        };
        let apply = |old: &Detours| Detours {
            origin: origin.clone().unwrap_or_else(|| old.origin.clone()),
            preserve_host: changes.preserve_host.map_or(old.preserve_host, Option::unwrap_or_default),
            root_url: root_url.clone().unwrap_or_else(|| old.root_url.clone()),
            not_found_url: not_found_url.clone().unwrap_or_else(|| old.not_found_url.clone()),
        };

        let detours = if domain.id == workspace.home {
            self.change_workspace(workspace.id, |workspace| workspace.detours = apply(&workspace.detours))
                .await?
                .detours
        } else {
            self.change_claim(workspace.id, host, apply).await?
        };
        Ok(Domain { detours, ..domain })
    }

    async fn change_claim(
        &self,
        workspace: WorkspaceId,
        host: &Host,
        apply: impl Fn(&Detours) -> Detours,
    ) -> Result<Detours, Error> {
        let key = claim_key(workspace, host);
        let change = |claim: Option<Claim>| {
            Ok::<_, Error>(claim.map(|claim| Claim { detours: apply(&claim.detours), ..claim }))
        };
        let claim = self.tables.claims().update(&key, change).await?.ok_or(Error::NoSuch("domain"))?;
        self.show(CLAIMS, &key).await;
        Ok(claim.detours)
    }

    /// Stops serving the host, if this claim holds it.
    pub async fn release_host(&self, domain: &Domain) -> Result<(), Error> {
        let host = domain.host.as_str();
        self.tables
            .holders()
            .update(host, |holder| Ok::<_, Error>(holder.filter(|holder| holder.domain != domain.id)))
            .await?;
        self.show(HOLDERS, host).await;
        Ok(())
    }

    /// The last step of deleting a domain, once its host is released and its links are gone.
    pub async fn drop_claim(&self, workspace: WorkspaceId, host: &Host) -> Result<(), Error> {
        Ok(self.tables.claims().remove(&claim_key(workspace, host)).await?)
    }

    async fn with_verdicts(&self, claims: Vec<Claim>) -> Result<Vec<Domain>, Error> {
        let hosts: Vec<_> = claims.iter().map(|claim| claim.host.to_string()).collect();
        let holders = self.tables.holders().get_many(&hosts).await?;
        let verdict = |(claim, holder): (Claim, _)| {
            let verified = holder == Some(claim.as_holder());
            Domain::claimed(claim, verified)
        };
        Ok(claims.into_iter().zip(holders).map(verdict).collect())
    }
}

fn new_proof() -> String {
    format!("waypost-verify={}", hex::encode(rand::random::<[u8; 16]>()))
}
