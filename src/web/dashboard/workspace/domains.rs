use askama::Template;

use crate::{
    error::Error,
    model::{Host, Role},
    tenants::{Domain, DomainChanges},
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, WorkspaceMember},
        ui::text,
    },
};

#[derive(Template)]
#[template(path = "dashboard/workspace/domains.html")]
struct Domains<'a> {
    page: &'a WorkspaceMember,
    domains: Vec<Domain>,
}

#[derive(Template)]
#[template(path = "dashboard/workspace/domain.html")]
struct DomainPage<'a> {
    page: &'a WorkspaceMember,
    domain: Domain,
    path: String,
    target: &'a Host,
    /// The plan allows one, or the operator has set one.
    may_have_origin: bool,
}

impl WorkspaceMember {
    /// The one that the path names.
    pub fn host(&self) -> Result<Host, Error> {
        Host::parse(self.segment("host")).map_err(|_| Error::NoSuch("domain"))
    }

    pub async fn domain(&self) -> Result<Domain, Error> {
        self.state.tenants.domain(&self.workspace, &self.host()?).await
    }
}

fn rest(host: &Host) -> String {
    format!("/domains/{host}")
}

fn origin_text(domain: &Domain) -> String {
    domain.settings.origin.as_ref().map(|origin| origin.address.to_string()).unwrap_or_default()
}

async fn render_list(page: &WorkspaceMember) -> Answer {
    page.show("Domains", &Domains { page, domains: page.state.tenants.all_domains(&page.workspace).await? })
}

async fn render_domain(mut page: WorkspaceMember, domain: Domain) -> Answer {
    page.form.preset("root_url", domain.settings.root_url.as_deref().unwrap_or(""));
    page.form.preset("not_found_url", domain.settings.not_found_url.as_deref().unwrap_or(""));
    if !page.form.has("origin") {
        page.form.set("origin", origin_text(&domain));
        page.form.set("preserve_host", if domain.settings.preserve_host { "on" } else { "" });
    }
    let plan = page.state.tenants.plan_of(&page.workspace).await?;
    let may_have_origin = plan.is_none_or(|plan| plan.origins) || domain.settings.origin.is_some();
    let title = domain.host.to_string();
    let path = page.path(rest(&domain.host));
    page.show(
        &title,
        &DomainPage {
            page: &page,
            domain,
            path,
            target: page.state.tenants.domain_target(&page.root),
            may_have_origin,
        },
    )
}

pub(crate) async fn list_domains(guest: PageRequest) -> Answer {
    render_list(&guest.insider(Role::Viewer).await?).await
}

pub(crate) async fn claim_domain(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Admin).await?;
    let claimed = async {
        let host =
            Host::parse_pasted(page.form.get("host")).map_err(|error| Error::invalid("host", error))?;
        page.state.tenants.claim_domain(&page.workspace, host, &page.root).await
    };
    match claimed.await {
        Ok(domain) => return page.done(rest(&domain.host), "claimed"),
        Err(error) => page.refuse(error),
    }
    render_list(&page).await
}

pub(crate) async fn show_domain(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Viewer).await?;
    let domain = page.domain().await?;
    render_domain(page, domain).await
}

pub(crate) async fn change_domain(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Admin).await?;
    let domain = page.domain().await?;
    let sent = |name| Some(page.form.given(name).map(str::to_owned));
    let changes = DomainChanges {
        root_url: sent("root_url"),
        not_found_url: sent("not_found_url"),
        // Sent again, a private origin that the operator set would be refused.
        origin: sent("origin")
            .filter(|_| page.form.has("origin") && page.form.get("origin") != origin_text(&domain)),
        preserve_host: Some(Some(page.form.given("preserve_host").is_some())),
    };
    match page.state.tenants.change_domain(&page.workspace, &domain.host, &changes, &page.root).await {
        Ok(_) => return page.done(rest(&domain.host), "saved"),
        Err(error) => page.refuse(error),
    }
    render_domain(page, domain).await
}

pub(crate) async fn verify_domain(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Admin).await?;
    let domain = page.domain().await?;
    match page.state.tenants.verify_domain(&page.workspace, &domain.host).await {
        Ok(_) => return page.done(rest(&domain.host), "verified"),
        Err(error) => page.refuse(error),
    }
    render_domain(page, domain).await
}

pub(crate) async fn delete_domain(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Admin).await?;
    let host = page.domain().await?.host;
    let consequence = "Its links and its URL map stop working and are deleted, wherever they were shared or printed. This cannot be undone.";
    if let Some(question) =
        page.ask(&format!("Delete {host}?"), consequence, "Delete domain", &page.path(rest(&host)))
    {
        return question;
    }
    page.state.links.cleanup.delete_domain(&page.actor(), &page.workspace, &host, true).await?;
    page.done("/domains", "deleted")
}
