//! The list of a workspace's links, and what is done to several at once.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use askama::Template;
use jiff::Timestamp;

use crate::{
    error::Error,
    links::{Filter, LinkInput},
    model::{Link, LinkHandle, Location, Role},
    support::json::AtMost,
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, WorkspaceMember},
        ui::{field::choices, text},
    },
};

const PAGE: u16 = 50;
/// A search answers in short steps. A person would rather wait for a full page.
const SEARCH_TIME: Duration = Duration::from_secs(2);
const FILTERS: [&str; 3] = ["q", "tag", "domain"];

/// A link as pages show it.
pub(crate) struct LinkView {
    now: Timestamp,
    pub link: Link,
    pub short_url: String,
    /// With no scheme and no escapes.
    pub label: String,
    /// Of its page.
    pub path: String,
    /// The hosts of its destinations that are on the blocklist.
    pub blocked: Vec<Box<str>>,
}

/// One for each host that the link can lead to.
pub(crate) fn locations(link: &Link) -> Vec<Location> {
    let mut hosts = BTreeSet::new();
    let locations = link.destinations().filter_map(|url| Location::of(url));
    locations.filter(|location| !location.host.is_empty() && hosts.insert(location.host.clone())).collect()
}

impl LinkView {
    pub fn new(link: Link, page: &WorkspaceMember) -> Self {
        let origin = page.state.directory.sites().link_origin(&link, &page.workspace, &page.root);
        let directory = page.state.tenants.directory();
        let blocked = locations(&link).into_iter().filter(|location| directory.is_blocked(location));
        Self {
            now: page.state.clock.now(),
            blocked: blocked.map(|location| location.host).collect(),
            short_url: origin.short_url(&link.key.code),
            label: format!("{}/{}", origin.authority(), link.key.code),
            path: page.path(format_args!("/links/{}", link.handle())),
            link,
        }
    }

    /// Each is a text, and whether it keeps the link from redirecting.
    pub fn badges(&self) -> Vec<(String, bool)> {
        let link = &self.link;
        let options = &self.link.details.options;
        let is_used_up = options.max_clicks.is_some_and(|cap| link.clicks.people >= cap);
        let has_expired = link.expires_at.is_some_and(|end| end <= self.now);
        let is_blocked = Location::of(&link.url).is_some_and(|own| self.blocked.contains(&own.host));
        let flags = [
            (options.banned, "Banned", true),
            (is_blocked, "Blocked", true),
            (!is_blocked && !self.blocked.is_empty(), "Partly blocked", true),
            (options.disabled, "Paused", true),
            (options.starts_at.is_some_and(|start| self.now < start), "Not started", true),
            (has_expired, "Expired", true),
            (is_used_up, "Used up", true),
            (link.expires_at.is_some() && !has_expired, "Expires", false),
            (options.password_hash.is_some(), "Password", false),
            (!options.variants.is_empty(), "A/B test", false),
            (options.status.is_permanent(), "Permanent", false),
        ];
        let flags =
            flags.into_iter().filter(|(is_set, ..)| *is_set).map(|(_, text, stops)| (text.to_owned(), stops));
        let cap =
            options.max_clicks.filter(|_| !is_used_up).map(|cap| format!("Limit {}", text::grouped(cap)));
        let rules = (!options.rules.is_empty()).then(|| text::count(options.rules.len() as u64, "rule"));
        flags.chain(cap.into_iter().chain(rules).map(|text| (text, false))).collect()
    }
}

#[derive(Template)]
#[template(path = "dashboard/links/list.html")]
struct LinkList<'a> {
    page: &'a WorkspaceMember,
    links: Vec<LinkView>,
    total: u64,
    /// The query of the filters, and of the next page.
    filters: String,
    next: Option<String>,
    hosts: &'a [String],
    domains: Vec<(String, String)>,
    actions: Vec<(String, String)>,
}

impl LinkList<'_> {
    fn tags(&self) -> BTreeSet<&String> {
        self.links.iter().flat_map(|view| &view.link.details.tags).collect()
    }

    fn is_selected(&self, view: &LinkView) -> bool {
        self.page.form.all("id").any(|id| id == view.link.handle().to_string())
    }
}

async fn render(page: &WorkspaceMember) -> Answer {
    let given = |name| page.form.given(name).map(str::to_owned);
    let mut filter =
        Filter { text: given("q"), tag: given("tag"), domain: given("domain"), ..Filter::default() };
    let hosts = page.link_hosts().await?;
    // A pasted short link is searched by its code.
    if let Some((host, code)) = text::bare(page.form.get("q")).split_once('/')
        && hosts.iter().any(|known| crate::model::Host::parse(host).is_ok_and(|host| host.as_str() == known))
    {
        filter.text = Some(percent_encoding::percent_decode_str(code).decode_utf8_lossy().into_owned());
    }
    let start = Instant::now();
    let mut links = Vec::new();
    let mut after = LinkHandle::parse(page.form.get("after"));
    loop {
        let found = page
            .state
            .links
            .search
            .list(&page.workspace, &filter, after, PAGE - links.len() as u16, &page.root)
            .await?;
        links.extend(found.links.into_iter().map(|link| LinkView::new(link, page)));
        after = found.next;
        if after.is_none() || links.len() >= usize::from(PAGE) || start.elapsed() > SEARCH_TIME {
            break;
        }
    }
    let filters = page.form.query(&FILTERS);
    let list = LinkList {
        page,
        links,
        total: page.state.links.search.count(page.workspace.id).await?,
        next: after
            .map(|after| format!("{filters}{}after={after}", if filters.is_empty() { '?' } else { '&' })),
        filters,
        hosts: &hosts,
        domains: choices(
            [("", "All domains")].into_iter().chain(hosts.iter().map(|host| (&**host, &**host))),
        ),
        actions: choices([
            ("tag", "Add tags"),
            ("untag", "Remove tags"),
            ("pause", "Pause"),
            ("resume", "Resume"),
            ("delete", "Delete"),
        ]),
    };
    page.show("Links", &list)
}

pub(crate) async fn list_links(guest: PageRequest) -> Answer {
    render(&guest.insider(Role::Viewer).await?).await
}

pub(crate) async fn change_links(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Member).await?;
    let handles: Vec<_> = page.form.all("id").filter_map(LinkHandle::parse).collect();
    let list = page.form.query(&["q", "tag", "domain", "after"]);
    let is_delete = page.form.get("action") == "delete";
    if is_delete && page.form.given("confirmed").is_none() && (1..=PAGE.into()).contains(&handles.len()) {
        let names = describe(&page, &handles).await?;
        let links = text::count(names.len() as u64, "link");
        let consequence =
            "A deleted link stops working wherever it was shared or printed. This cannot be undone.";
        let question = format!("Delete {links}?");
        let action = format!("Delete {links}");
        if let Some(question) = page.ask_about(&question, &names, consequence, &action, &page.path(&list)) {
            return question;
        }
    }
    match change_each(&page, &handles).await {
        Ok(()) => return page.done(list, if is_delete { "deleted" } else { "saved" }),
        Err(error) => page.refuse(error),
    }
    render(&page).await
}

/// The short link and the title of each that still exists.
async fn describe(page: &WorkspaceMember, handles: &[LinkHandle]) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    for handle in handles {
        let LinkView { label, link, .. } = match page.state.links.search.get(page.workspace.id, *handle).await
        {
            Err(Error::NoSuchLink) => continue,
            link => LinkView::new(link?, page),
        };
        names.push(link.details.title.map_or_else(|| label.clone(), |title| format!("{label} ({title})")));
    }
    if names.is_empty() { Err(Error::NoSuchLink) } else { Ok(names) }
}

/// A link that refuses does not keep the others from changing.
async fn change_each(page: &WorkspaceMember, handles: &[LinkHandle]) -> Result<(), Error> {
    if !(1..=PAGE.into()).contains(&handles.len()) {
        return Err(Error::Malformed(format!("Select 1 to {PAGE} links first.")));
    }
    let mut outcome = Ok(());
    for handle in handles {
        match change(page, *handle).await {
            Ok(()) | Err(Error::NoSuchLink) => {}
            Err(error @ Error::Store(_)) => return Err(error),
            Err(Error::Invalid { field, reason }) if field.starts_with("tags") => {
                outcome = Err(Error::invalid("new_tag", reason))
            }
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

async fn change(page: &WorkspaceMember, handle: LinkHandle) -> Result<(), Error> {
    let links = &page.state.links;
    let workspace = &page.workspace;
    let input = match page.form.get("action") {
        "delete" => return links.editor.delete(&page.write_context(), handle).await,
        action @ ("pause" | "resume") => {
            LinkInput { enabled: Some(Some(action == "resume")), ..LinkInput::default() }
        }
        action @ ("tag" | "untag") => {
            let typed: Vec<_> = page.form.items("new_tag").map(str::to_owned).collect();
            if typed.is_empty() {
                return Err(Error::invalid("new_tag", "enter the tag"));
            }
            let mut tags = links.search.get(workspace.id, handle).await?.details.tags;
            tags.retain(|tag| !typed.contains(tag));
            if action == "tag" {
                tags.extend(typed);
            } else {
                // The API can make a tag with a comma in it.
                tags.retain(|tag| tag != page.form.get("new_tag"));
            }
            LinkInput { tags: Some(Some(AtMost::new("tags", tags)?)), ..LinkInput::default() }
        }
        _ => return Err(Error::invalid("action", "choose what to do")),
    };
    links.editor.update(&page.write_context(), handle, &input).await.map(drop)
}
