//! The site that a custom domain stands in front of.

use super::Tenants;
use crate::{
    error::Error,
    model::{Host, Origin, Upstream, Workspace},
};

impl Tenants {
    /// For an origin that a tenant sets. Its address is checked again at each connection.
    pub(super) async fn tenants_origin(
        &self,
        workspace: &Workspace,
        domain: &Host,
        text: &str,
    ) -> Result<Upstream, Error> {
        if let Some(plan) = self.plan_of(workspace).await?.filter(|plan| !plan.origins) {
            return Err(Error::QuotaExceeded { plan: plan.name, what: "origins", limit: 0 });
        }
        let address = Origin::parse(text.trim()).map_err(|error| Error::invalid("origin", error))?;
        self.check_origin(domain, &address)?;
        if self.guard.refuses(address.host()).await {
            return Err(Error::invalid("origin", "is a private address. Only the operator can allow one"));
        }
        Ok(Upstream { address, is_trusted: false })
    }

    pub(super) fn check_origin(&self, domain: &Host, origin: &Origin) -> Result<(), Error> {
        let host = origin.host();
        if host == domain || !host.is_machine() && self.directory.known_site(host.as_str()).is_some() {
            return Err(Error::invalid("origin", "leads back to this service. Give the site's own address"));
        }
        Ok(())
    }
}
