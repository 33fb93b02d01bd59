//! A domain's settings, which say where it sends the visits that are not for a link: to a URL, or to its
//! origin.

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

/// Only the fields that are sent are changed. `null` clears a field.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DomainChanges {
    /// The URL to which `/` redirects.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, example = "https://example.com/")]
    pub root_url: Patch<String>,
    /// The URL to which a path redirects if it is not a link.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, example = "https://example.com/not-found")]
    pub not_found_url: Patch<String>,
    /// The site behind a custom domain. Waypost forwards every request to it that matches no link and no
    /// redirect.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, example = json!(null))]
    pub origin: Patch<String>,
    /// Whether requests to the origin carry the visitor's `Host` header rather than the origin's own host.
    /// Default: false.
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
        let parse_url = |field: &str, sent: &Patch<String>| {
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
        let root_url = parse_url("root_url", &changes.root_url)?;
        let not_found_url = parse_url("not_found_url", &changes.not_found_url)?;
        let origin = match &changes.origin {
            // The workspace's own host is under the root domain, so a site there could set cookies for the
            // dashboard.
            Some(Some(_)) if domain.id == workspace.own_domain => {
                return Err(Error::invalid("origin", "can only be set on a custom domain"));
            }
            Some(Some(text)) => Some(Some(self.parse_untrusted_origin(workspace, host, text).await?)),
            Some(None) => Some(None),
            None => None,
        };
        let apply = |old: &DomainSettings| DomainSettings {
            origin: origin.clone().unwrap_or_else(|| old.origin.clone()),
            preserve_host: changes.preserve_host.map_or(old.preserve_host, Option::unwrap_or_default),
            root_url: root_url.clone().unwrap_or_else(|| old.root_url.clone()),
            not_found_url: not_found_url.clone().unwrap_or_else(|| old.not_found_url.clone()),
        };

        let settings = if domain.id == workspace.own_domain {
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
        self.refresh_directory(CLAIMS, &key).await;
        Ok(claim.settings)
    }

    /// Parses and checks an origin that a workspace sets. The reverse proxy checks its address again at each
    /// connection.
    async fn parse_untrusted_origin(
        &self,
        workspace: &Workspace,
        domain: &Host,
        text: &str,
    ) -> Result<ProxyOrigin, Error> {
        if let Some(plan) = self.plan_of(workspace).await?.filter(|plan| !plan.origins) {
            return Err(Error::QuotaExceeded { plan: plan.name, what: "reverse proxy origins", limit: 0 });
        }
        let address = Origin::parse(text.trim()).map_err(|error| Error::invalid("origin", error))?;
        self.check_origin_is_external(domain, &address)?;
        if self.guard.refuses(address.host()).await {
            return Err(Error::invalid(
                "origin",
                "is a private address. Only the operator can allow a private origin",
            ));
        }
        Ok(ProxyOrigin { address, is_trusted: false })
    }

    pub(super) fn check_origin_is_external(&self, domain: &Host, origin: &Origin) -> Result<(), Error> {
        let host = origin.host();
        let is_served_here = !host.is_ip_or_localhost() && self.directory.known_site(host.as_str()).is_some();
        if host == domain || is_served_here {
            return Err(Error::invalid("origin", "leads back to this service. Give the site's own address"));
        }
        Ok(())
    }
}
