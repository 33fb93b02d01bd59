//! The list of a workspace's domains, and the page of one domain.

use askama::Template;

use crate::{
    error::Error,
    model::Host,
    tenants::{Domain, DomainChanges},
    web::dashboard::{
        access::{Admin, Viewer, WorkspaceMember, WorkspaceRequest},
        shell::Confirmation,
        ui::{flash::Flash, response::PageResult},
    },
};

#[derive(Template)]
#[template(path = "dashboard/workspace/domains.html")]
struct DomainListPage<'a> {
    request: &'a WorkspaceRequest,
    domains: Vec<Domain>,
}

#[derive(Template)]
#[template(path = "dashboard/workspace/domain.html")]
struct DomainPage<'a> {
    request: &'a WorkspaceRequest,
    domain: &'a Domain,
    /// The path of this page.
    path: String,
    cname_target: &'a Host,
    /// Whether the plan allows an origin, or the operator has already set one.
    may_have_origin: bool,
}

pub async fn list_domains(request: WorkspaceMember<Viewer>) -> PageResult {
    render_list(&request).await
}

pub async fn claim_domain(mut request: WorkspaceMember<Admin>) -> PageResult {
    let claimed = async {
        let host =
            Host::parse_pasted(request.form.get("host")).map_err(|error| Error::invalid("host", error))?;
        request.state.tenants.claim_domain(&request.workspace, host, &request.root).await
    };
    match claimed.await {
        Ok(domain) => return request.redirect_with(subpath(&domain.host), Flash::DomainAdded),
        Err(error) => request.reject(error),
    }
    render_list(&request).await
}

pub async fn show_domain(mut request: WorkspaceMember<Viewer>) -> PageResult {
    let domain = request.domain().await?;
    render_domain(&mut request, &domain).await
}

pub async fn change_domain(mut request: WorkspaceMember<Admin>) -> PageResult {
    let domain = request.domain().await?;
    let form = &request.form;
    let value = |name| form.given(name).map(str::to_owned);
    // The operator may have set a private origin, which would be rejected if the form saved it again.
    let is_origin_changed = form.has("origin") && form.get("origin") != origin_text(&domain);
    let changes = DomainChanges {
        root_url: Some(value("root_url")),
        not_found_url: Some(value("not_found_url")),
        origin: is_origin_changed.then(|| value("origin")),
        preserve_host: Some(Some(form.is_checked("preserve_host"))),
    };
    match request.state.tenants.change_domain(&request.workspace, &domain.host, &changes, &request.root).await
    {
        Ok(_) => return request.redirect_with(subpath(&domain.host), Flash::DomainSaved),
        Err(error) => request.reject(error),
    }
    render_domain(&mut request, &domain).await
}

pub async fn verify_domain(mut request: WorkspaceMember<Admin>) -> PageResult {
    let domain = request.domain().await?;
    match request.state.tenants.verify_domain(&request.workspace, &domain.host).await {
        Ok(_) => return request.redirect_with(subpath(&domain.host), Flash::DomainVerified),
        Err(error) => request.reject(error),
    }
    render_domain(&mut request, &domain).await
}

pub async fn delete_domain(request: WorkspaceMember<Admin>) -> PageResult {
    let host = request.domain().await?.host;
    if !request.is_confirmed() {
        return request.ask_to_confirm(&Confirmation {
            question: format!("Delete {host}?"),
            items: Vec::new(),
            consequence: "The domain's links and its URL map will be deleted too. The links will stop working \
                          wherever they were shared or printed. This cannot be undone.",
            button: "Delete domain",
            cancel_path: &request.path(subpath(&host)),
        });
    }
    request.state.links.cleanup.delete_domain(&request.actor(), &request.workspace, &host, true).await?;
    request.redirect_with("/domains", Flash::DomainDeleted)
}

async fn render_list(request: &WorkspaceRequest) -> PageResult {
    let domains = request.state.tenants.all_domains(&request.workspace).await?;
    request.render("Domains", &DomainListPage { request, domains })
}

async fn render_domain(request: &mut WorkspaceRequest, domain: &Domain) -> PageResult {
    let settings = &domain.settings;
    request.form.set_default("root_url", settings.root_url.as_deref().unwrap_or(""));
    request.form.set_default("not_found_url", settings.not_found_url.as_deref().unwrap_or(""));
    if !request.form.has("origin") {
        request.form.set("origin", origin_text(domain));
        request.form.set_checked("preserve_host", settings.preserve_host);
    }
    let plan = request.state.tenants.plan_of(&request.workspace).await?;
    let page = DomainPage {
        request,
        domain,
        path: request.path(subpath(&domain.host)),
        cname_target: request.state.tenants.domain_target(&request.root),
        may_have_origin: plan.is_none_or(|plan| plan.origins) || settings.origin.is_some(),
    };
    request.render(domain.host.as_str(), &page)
}

/// The path of a domain's page, relative to its workspace.
fn subpath(host: &Host) -> String {
    format!("/domains/{host}")
}

fn origin_text(domain: &Domain) -> String {
    domain.settings.origin.as_ref().map(|origin| origin.address.to_string()).unwrap_or_default()
}
