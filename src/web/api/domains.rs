use actix_web::{
    HttpResponse,
    web::{Path, Payload},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    caller::{Caller, List, Reader, Writer, cursor, page_size},
    problem::Reply,
};
use crate::{
    error::Error,
    model::Host,
    tenants::{Domain, DomainChanges},
};

#[derive(Serialize, ToSchema)]
#[schema(as = Domain)]
struct DomainBody {
    /// In punycode.
    host: String,
    verified: bool,
    /// Where the host's CNAME record must point. `null` for the workspace's own host.
    cname: Option<String>,
    verification: Option<Verification>,
    root_url: Option<String>,
    not_found_url: Option<String>,
    origin: Option<String>,
    preserve_host: bool,
    #[schema(value_type = String, format = DateTime)]
    created_at: Timestamp,
}

/// The TXT record that proves a claim.
#[derive(Serialize, ToSchema)]
struct Verification {
    name: String,
    value: String,
}

impl DomainBody {
    fn new<const WRITES: bool>(domain: Domain, caller: &Caller<WRITES>) -> Self {
        let name = domain.proof_name();
        Self {
            host: domain.host.to_string(),
            verified: domain.verified,
            cname: domain
                .proof
                .is_some()
                .then(|| caller.state.tenants.domain_target(&caller.root).to_string()),
            verification: domain.proof.map(|value| Verification { name, value }),
            root_url: domain.settings.root_url,
            not_found_url: domain.settings.not_found_url,
            origin: domain.settings.origin.map(|origin| origin.address.to_string()),
            preserve_host: domain.settings.preserve_host,
            created_at: domain.created_at,
        }
    }
}

pub(super) fn known_host(text: &str) -> Result<Host, Error> {
    Host::parse(text).map_err(|_| Error::NoSuch("domain"))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewDomain {
    #[schema(example = "go.example.com")]
    host: String,
}

/// Claim a domain
///
/// It serves nothing until it is verified.
#[utoipa::path(post, path = "/v1/domains", tag = "Domains", request_body = NewDomain, responses(
    (status = 201, body = DomainBody, description = "The claim, with the DNS records to make"),
))]
pub(super) async fn claim_domain(caller: Writer, payload: Payload) -> Reply {
    let NewDomain { host } = caller.body(payload).await?;
    let host = Host::parse(host.trim()).map_err(|error| Error::invalid("host", error))?;
    let domain = caller.state.tenants.claim_domain(&caller.workspace, host, &caller.root).await?;
    Ok(HttpResponse::Created().json(DomainBody::new(domain, &caller)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<u16>,
    cursor: Option<String>,
}

/// List the custom domains, by name
#[utoipa::path(get, path = "/v1/domains", tag = "Domains", params(ListQuery), responses(
    (status = 200, body = List<DomainBody>, description = "A page of domains"),
))]
pub(super) async fn list_domains(caller: Reader) -> Reply {
    let query: ListQuery = caller.query()?;
    let after = cursor(query.cursor.as_deref(), |text| Host::parse(text).ok())?;
    let limit = page_size(query.limit)?;
    let mut domains = caller.state.tenants.domains(caller.workspace.id, after.as_ref(), limit + 1).await?;
    let has_more = domains.len() > usize::from(limit);
    domains.truncate(limit.into());
    Ok(HttpResponse::Ok().json(List {
        next_cursor: domains.last().filter(|_| has_more).map(|domain| domain.host.to_string()),
        data: domains.into_iter().map(|domain| DomainBody::new(domain, &caller)).collect(),
    }))
}

/// Read a domain, or the workspace's own host
#[utoipa::path(get, path = "/v1/domains/{host}", tag = "Domains", params(("host" = String, Path)), responses(
    (status = 200, body = DomainBody, description = "The domain"),
))]
pub(super) async fn show_domain(caller: Reader, host: Path<String>) -> Reply {
    let domain = caller.state.tenants.domain(&caller.workspace, &known_host(&host)?).await?;
    Ok(HttpResponse::Ok().json(DomainBody::new(domain, &caller)))
}

/// Change a domain, or the workspace's own host
#[utoipa::path(patch, path = "/v1/domains/{host}", tag = "Domains", params(("host" = String, Path)), request_body = DomainChanges, responses(
    (status = 200, body = DomainBody, description = "The changed domain"),
))]
pub(super) async fn change_domain(caller: Writer, host: Path<String>, payload: Payload) -> Reply {
    let changes = caller.body(payload).await?;
    let domain = caller
        .state
        .tenants
        .change_domain(&caller.workspace, &known_host(&host)?, &changes, &caller.root)
        .await?;
    Ok(HttpResponse::Ok().json(DomainBody::new(domain, &caller)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct DeleteQuery {
    /// Delete the domain's links and map with it. Without this, a domain that has either is 409.
    #[serde(default)]
    force: bool,
}

/// Delete a domain
#[utoipa::path(delete, path = "/v1/domains/{host}", tag = "Domains", params(("host" = String, Path), DeleteQuery), responses(
    (status = 204, description = "It is deleted"),
))]
pub(super) async fn delete_domain(caller: Writer, host: Path<String>) -> Reply {
    let DeleteQuery { force } = caller.query()?;
    caller
        .state
        .links
        .cleanup
        .delete_domain(&caller.actor(), &caller.workspace, &known_host(&host)?, force)
        .await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Prove a claim by its TXT record
///
/// A refusal is 422 and says what DNS showed. A claim that is proved takes the host from any other workspace.
#[utoipa::path(post, path = "/v1/domains/{host}/verify", tag = "Domains", params(("host" = String, Path)), responses(
    (status = 200, body = DomainBody, description = "The verified domain"),
))]
pub(super) async fn verify_domain(caller: Writer, host: Path<String>) -> Reply {
    let domain = caller.state.tenants.verify_domain(&caller.workspace, &known_host(&host)?).await?;
    Ok(HttpResponse::Ok().json(DomainBody::new(domain, &caller)))
}
