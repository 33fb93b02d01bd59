//! The list of a workspace's links.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use askama::Template;
use percent_encoding::percent_decode_str;

use super::{bulk, view::LinkView};
use crate::{
    error::Error,
    links::Filter,
    model::{Host, LinkHandle},
    web::dashboard::{
        access::{Member, Viewer, WorkspaceMember, WorkspaceRequest},
        ui::{
            field::{Choice, choices},
            form::Form,
            response::PageResult,
            text,
        },
    },
};

const PAGE_SIZE: u16 = 50;
/// One search call may return before it has a full page, so the list repeats it for this long.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Template)]
#[template(path = "dashboard/links/list.html")]
struct LinkListPage<'a> {
    request: &'a WorkspaceRequest,
    links: Vec<LinkView>,
    /// The number of links in the workspace, whatever the filters.
    total: u64,
    first_page_query: String,
    next_page_query: Option<String>,
    hosts: &'a [String],
    domains: Vec<Choice>,
    actions: Vec<Choice>,
}

impl LinkListPage<'_> {
    fn listed_tags(&self) -> BTreeSet<&String> {
        self.links.iter().flat_map(|view| &view.settings.tags).collect()
    }

    fn is_selected(&self, view: &LinkView) -> bool {
        self.request.form.all("id").any(|id| id == view.link.handle().to_string())
    }
}

pub async fn list_links(request: WorkspaceMember<Viewer>) -> PageResult {
    render(&request).await
}

pub async fn change_links(mut request: WorkspaceMember<Member>) -> PageResult {
    let handles: Vec<_> = request.form.all("id").filter_map(LinkHandle::parse).collect();
    if !(1..=PAGE_SIZE.into()).contains(&handles.len()) {
        request.reject(Error::Malformed(format!("Select 1 to {PAGE_SIZE} links first.")));
        return render(&request).await;
    }
    let list_query = request.form.query(&["q", "tag", "domain", "after"]);
    if request.form.get("action") == "delete" && !request.is_confirmed() {
        return bulk::ask_to_delete(&request, &handles, &request.path(&list_query)).await;
    }
    match bulk::apply(&request, &handles).await {
        Ok(flash) => return request.redirect_with(list_query, flash),
        Err(error) => request.reject(error),
    }
    render(&request).await
}

async fn render(request: &WorkspaceRequest) -> PageResult {
    let hosts = request.link_hosts().await?;
    let (links, cursor) = find_page(request, &filter(&request.form, &hosts)).await?;
    let first_page_query = request.form.query(&["q", "tag", "domain"]);
    let separator = if first_page_query.is_empty() { '?' } else { '&' };
    let page = LinkListPage {
        request,
        links,
        total: request.state.links.search.count(request.workspace.id).await?,
        next_page_query: cursor.map(|cursor| format!("{first_page_query}{separator}after={cursor}")),
        first_page_query,
        hosts: &hosts,
        domains: choices(
            [("", "All domains")].into_iter().chain(hosts.iter().map(|host| (&**host, &**host))),
        ),
        actions: choices(bulk::ACTIONS),
    };
    request.render("Links", &page)
}

fn filter(form: &Form, workspace_hosts: &[String]) -> Filter {
    let value = |name| form.given(name).map(str::to_owned);
    let mut filter =
        Filter { text: value("q"), tag: value("tag"), domain: value("domain"), ..Filter::default() };
    // If the user pasted one of the workspace's short URLs, search for its code.
    if let Some((host, code)) = text::without_scheme(form.get("q")).split_once('/')
        && let Ok(host) = Host::parse(host)
        && workspace_hosts.iter().any(|known| host.as_str() == known)
    {
        filter.text = Some(percent_decode_str(code).decode_utf8_lossy().into_owned());
    }
    filter
}

/// One page of matching links, and the cursor of the next page.
async fn find_page(
    request: &WorkspaceRequest,
    filter: &Filter,
) -> Result<(Vec<LinkView>, Option<LinkHandle>), Error> {
    let search = &request.state.links.search;
    let start = Instant::now();
    let mut links = Vec::new();
    let mut cursor = LinkHandle::parse(request.form.get("after"));
    loop {
        let limit = PAGE_SIZE - links.len() as u16;
        let found = search.list(&request.workspace, filter, cursor, limit, &request.root).await?;
        links.extend(found.links.into_iter().map(|link| LinkView::new(link, request)));
        cursor = found.next;
        if cursor.is_none() || links.len() >= usize::from(PAGE_SIZE) || start.elapsed() > SEARCH_TIMEOUT {
            return Ok((links, cursor));
        }
    }
}
