//! Where a domain sends the visits that are not for a link: to a URL, or to the site behind it.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    error::Error,
    model::{Claim, DomainSettings, Host, Origin, ProxyOrigin, Workspace, WorkspaceId},
    support::json::{Patch, patch},
    tenants::{
        Domain, Tenants,
        tables::{CLAIMS, claim_key},
    },
};

/// Only the fields sent are changed, and `null` clears one.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DomainChanges {
    /// Where `/` leads.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, example = "https://example.com/")]
    pub root_url: Patch<String>,
    /// Where a path that is no link leads.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, example = "https://example.com/not-found")]
    pub not_found_url: Patch<String>,
    /// The site that a custom domain stands in front of. It gets whatever is neither a link nor a redirect.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, example = json!(null))]
    pub origin: Patch<String>,
    /// Send the origin the public `Host` in place of its own. Default: false.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<bool>, example = false)]
    pub preserve_host: Patch<bool>,
}

impl Tenants {
    pub async fn change_domain(
        &self,
        workspace: &Workspace,
        host: &Host,
        changes: &DomainChanges,
        root: &Origin,
    ) -> Result<Domain, Error> {
        let domain = self.domain(workspace, host).await?;
        let check = |field: &str, sent: &Patch<String>| {
            let Some(Some(text)) = sent else {
                return Ok(sent.clone());
            };
            let destination = self.destination(text, root).map_err(|error| Error::invalid(field, error))?;
            if field == "root_url"
                && Host::of(destination.url()).as_ref() == Some(host)
                && destination.url().path() == "/"
            {
                return Err(Error::invalid(
                    field,
                    "leads back to this domain's root, which would make a loop",
                ));
            }
            Ok(Some(Some(destination.text().to_owned())))
        };
        let root_url = check("root_url", &changes.root_url)?;
        let not_found_url = check("not_found_url", &changes.not_found_url)?;
        let origin = match &changes.origin {
            // Under the root, a site could set cookies for the dashboard's host.
            Some(Some(_)) if domain.id == workspace.home => {
                return Err(Error::invalid("origin", "can only be set on a custom domain"));
            }
            Some(Some(text)) => Some(Some(self.tenants_origin(workspace, host, text).await?)),
            sent => sent.as_ref().map(|_| None),
        };
        let apply = |old: &DomainSettings| DomainSettings {
            origin: origin.clone().unwrap_or_else(|| old.origin.clone()),
            preserve_host: changes.preserve_host.map_or(old.preserve_host, Option::unwrap_or_default),
            root_url: root_url.clone().unwrap_or_else(|| old.root_url.clone()),
            not_found_url: not_found_url.clone().unwrap_or_else(|| old.not_found_url.clone()),
        };

        let settings = if domain.id == workspace.home {
            self.change_workspace(workspace.id, |workspace| workspace.settings = apply(&workspace.settings))
                .await?
                .settings
        } else {
            self.change_claim(workspace.id, host, apply).await?
        };
        Ok(Domain { settings, ..domain })
    }

    pub(super) async fn change_claim(
        &self,
        workspace: WorkspaceId,
        host: &Host,
        apply: impl Fn(&DomainSettings) -> DomainSettings,
    ) -> Result<DomainSettings, Error> {
        let key = claim_key(workspace, host);
        let change = |claim: Option<Claim>| {
            Ok::<_, Error>(claim.map(|claim| Claim { settings: apply(&claim.settings), ..claim }))
        };
        let claim = self.tables.claims().update(&key, change).await?.ok_or(Error::NoSuch("domain"))?;
        self.show(CLAIMS, &key).await;
        Ok(claim.settings)
    }

    /// For an origin that a tenant sets. Its address is checked again at each connection.
    async fn tenants_origin(
        &self,
        workspace: &Workspace,
        domain: &Host,
        text: &str,
    ) -> Result<ProxyOrigin, Error> {
        if let Some(plan) = self.plan_of(workspace).await?.filter(|plan| !plan.origins) {
            return Err(Error::QuotaExceeded { plan: plan.name, what: "reverse proxy origins", limit: 0 });
        }
        let address = Origin::parse(text.trim()).map_err(|error| Error::invalid("origin", error))?;
        self.check_origin(domain, &address)?;
        if self.guard.refuses(address.host()).await {
            return Err(Error::invalid(
                "origin",
                "is a private address. Only the operator can allow a private origin",
            ));
        }
        Ok(ProxyOrigin { address, is_trusted: false })
    }

    pub(super) fn check_origin(&self, domain: &Host, origin: &Origin) -> Result<(), Error> {
        let host = origin.host();
        if host == domain || !host.is_ip_or_localhost() && self.directory.known_site(host.as_str()).is_some()
        {
            return Err(Error::invalid("origin", "leads back to this service. Give the site's own address"));
        }
        Ok(())
    }
}
