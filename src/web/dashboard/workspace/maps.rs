//! A custom domain's URL map.

use std::sync::Arc;

use askama::Template;

use crate::{
    error::Error,
    maps::{Action, Entity, EntityInput, Map, Miss, Redirect, RedirectInput, Size},
    model::{Host, Role, path},
    visits::Route,
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, WorkspaceMember},
        ui::{field::choices, form::query, text},
    },
};

const PAGE: u16 = 50;
const SHOWN_MISSES: usize = 100;

/// The path of each tab, and its label.
const TABS: [(&str, &str); 4] =
    [("", "Redirects"), ("/entities", "Entities"), ("/misses", "Misses"), ("/try", "Try a path")];

enum Tab {
    /// Each with the entity that hides it.
    Redirects(Vec<(Redirect, Option<Arc<str>>)>),
    Entities(Vec<Entity>),
    Misses(Vec<Miss>),
    /// What would happen, and where it leads.
    Trial(Option<(String, Option<String>)>),
}

#[derive(Template)]
#[template(path = "dashboard/workspace/map/map.html")]
struct MapPage<'a> {
    page: &'a WorkspaceMember,
    host: &'a Host,
    /// Of the first tab.
    base: String,
    current: &'static str,
    size: Size,
    tab: Tab,
    next: Option<String>,
    statuses: Vec<(String, String)>,
}

impl MapPage<'_> {
    fn is_current(&self, tab: &str) -> bool {
        self.current == tab
    }
}

impl WorkspaceMember {
    /// Of the domain that the path names.
    pub async fn map(&self) -> Result<Map<'_>, Error> {
        self.state.maps.open(&self.workspace, &self.host()?, &self.root).await
    }
}

fn rest(map: &Map, tab: &str) -> String {
    format!("/domains/{}/map{tab}", map.host)
}

async fn render(page: &WorkspaceMember, current: &'static str) -> Answer {
    let map = page.map().await?;
    let form = &page.form;
    let (tab, next) = match current {
        "" => {
            let found = map.redirects(form.get("q"), form.get("after"), PAGE).await?;
            let overriding_entities = map.overriding_entities(&found.items).await?;
            (Tab::Redirects(found.items.into_iter().zip(overriding_entities).collect()), found.next)
        }
        "/entities" => map
            .entities(form.get("q"), form.get("after"), PAGE)
            .await
            .map(|found| (Tab::Entities(found.items), found.next))?,
        "/misses" => (Tab::Misses(map.misses().await?.into_iter().take(SHOWN_MISSES).collect()), None),
        _ => match form.given("path") {
            Some(url) => (Tab::Trial(Some(try_path(page, &map, url).await?)), None),
            None => (Tab::Trial(None), None),
        },
    };
    let content = MapPage {
        page,
        host: &map.host,
        base: page.path(rest(&map, "")),
        current,
        size: page.state.maps.size(map.domain).await?,
        tab,
        next: next.map(|after| query([("q", form.get("q")), ("after", &after)])),
        statuses: choices([
            (301, "301 Moved for good"),
            (302, "302 For now"),
            (307, "307 For now, keeps the method"),
            (308, "308 For good, keeps the method"),
            (410, "410 Gone"),
        ]),
    };
    page.show(&format!("URL map of {}", map.host), &content)
}

/// Asks what a visit does, so short links and the origin count too.
async fn try_path(
    page: &WorkspaceMember,
    map: &Map<'_>,
    url: &str,
) -> Result<(String, Option<String>), Error> {
    let url = format!("/{}", path::escape(map.local(url)).trim_start_matches('/'));
    let (path, query) = path::split(&url);
    let settings = page.domain().await?.settings;
    let origin = settings.origin.map(|origin| origin.address.to_string());
    let (what, target) = match page.state.visits.route(map.domain, path, query).await {
        Route::Link => ("A short link answers it.", None),
        Route::Map(Action::Gone) => ("It answers 410 Gone.", None),
        Route::Map(Action::Redirect { status, location }) => {
            return Ok((
                format!("It is redirected with {status} to"),
                Some(String::from_utf8_lossy(&location).into_owned()),
            ));
        }
        Route::Map(Action::Rewrite(target)) => match origin {
            Some(origin) => (
                "It is an entity's path. The address bar stays, and the page comes from",
                Some(origin + &target),
            ),
            None => (
                "It is an entity's path. The domain has no origin, so only an app that asks the map rewrites it to",
                Some(target),
            ),
        },
        Route::Elsewhere(Some(error)) => return Err(error.into()),
        Route::Elsewhere(None) => {
            match (origin, settings.root_url.filter(|_| path == "/").or(settings.not_found_url)) {
                (Some(origin), _) => {
                    ("It is not in the map, and goes to the origin as it is:", Some(origin + &url))
                }
                (None, Some(detour)) => {
                    ("It is not in the map. The domain's settings send it to", Some(detour))
                }
                (None, None) => ("It is not in the map, and answers 404.", None),
            }
        }
    };
    Ok((what.to_owned(), target))
}

pub(crate) async fn list_redirects(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Viewer).await?;
    if let Some(from) = page.form.given("edit") {
        let Redirect { from, to, status } = page.map().await?.redirect(from).await?;
        [
            ("was", from.clone()),
            ("from", from),
            ("to", to.unwrap_or_default()),
            ("status", status.to_string()),
        ]
        .into_iter()
        .for_each(|(name, value)| page.form.set(name, value));
    }
    render(&page, "").await
}

/// Also the one step from a miss to a redirect. A refusal shows in the redirects' form, with what was typed.
pub(crate) async fn put_redirect(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Member).await?;
    let map = page.map().await?;
    let form = &page.form;
    let status = form.number("status")?.map(|status| u16::try_from(status).unwrap_or(0));
    let input =
        RedirectInput { from: form.get("from").to_owned(), to: form.given("to").map(str::to_owned), status };
    let saved = match form.given("was") {
        Some(old) => map.replace_redirect(old, &input).await,
        None => map.put_redirect(&input).await.map(|(redirect, _)| redirect),
    };
    match saved {
        Ok(_) if form.has("miss") => return page.done(rest(&map, "/misses"), "saved"),
        Ok(redirect) if page.state.maps.size(map.domain).await?.redirects > PAGE.into() => {
            return page.done(rest(&map, &query([("q", redirect.from.as_str())])), "saved");
        }
        Ok(_) => return page.done(rest(&map, ""), "saved"),
        Err(error) => page.refuse(error),
    }
    render(&page, "").await
}

pub(crate) async fn delete_redirect(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Member).await?;
    let map = page.map().await?;
    let from = page.form.get("source");
    let consequence = "Its old address stops leading anywhere, unless a wildcard or the site answers it.";
    if let Some(question) = page.ask(
        &format!("Delete the redirect from {from}?"),
        consequence,
        "Delete redirect",
        &page.path(rest(&map, "")),
    ) {
        return question;
    }
    match map.delete_redirect(from).await {
        Ok(()) => return page.done(rest(&map, ""), "deleted"),
        Err(error) => page.refuse(error),
    }
    render(&page, "").await
}

pub(crate) async fn list_entities(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Viewer).await?;
    if let Some(name) = page.form.given("edit") {
        let Entity { name, path, target } = page.map().await?.entity(name).await?;
        [("was", Arc::clone(&name)), ("entity", name), ("path", path), ("target", target)]
            .into_iter()
            .for_each(|(name, value)| page.form.set(name, value));
    }
    render(&page, "/entities").await
}

pub(crate) async fn put_entity(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Member).await?;
    let map = page.map().await?;
    let [entity, path, target] = ["entity", "path", "target"].map(|name| page.form.get(name).to_owned());
    let is_long = page.state.maps.size(map.domain).await?.entities >= PAGE.into();
    let list = format!("/entities{}", query(is_long.then_some(("q", entity.as_str()))));
    match map.replace_entity(page.form.get("was"), &EntityInput { entity, path, target }).await {
        Ok(_) => return page.done(rest(&map, &list), "saved"),
        Err(error) => page.refuse(error),
    }
    render(&page, "/entities").await
}

pub(crate) async fn delete_entity(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Member).await?;
    let map = page.map().await?;
    let name = page.form.get("name");
    let consequence =
        "Its path and its earlier paths stop working, until it returns or you add a redirect from its path.";
    if let Some(question) = page.ask(
        &format!("Take {name} out of the map?"),
        consequence,
        "Take it out",
        &page.path(rest(&map, "/entities")),
    ) {
        return question;
    }
    map.delete_entity(name, None).await?;
    page.done(rest(&map, "/entities"), "deleted")
}

pub(crate) async fn list_misses(guest: PageRequest) -> Answer {
    render(&guest.insider(Role::Viewer).await?, "/misses").await
}

pub(crate) async fn show_trial(guest: PageRequest) -> Answer {
    render(&guest.insider(Role::Viewer).await?, "/try").await
}
