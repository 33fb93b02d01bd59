//! Finding a link, the public's reports, bans and the blocklist.

use std::collections::BTreeSet;

use askama::Template;
use futures_util::future::try_join_all;

use crate::{
    error::Error,
    links::{Ban, LinkWithOwner, Report},
    model::{Block, Host, Link},
    web::dashboard::{
        Answer,
        auth::access::{PageRequest, SignedInUser},
        links::list::locations,
        ui::{
            shell::{done, see},
            text,
        },
    },
};

const SHOWN: usize = 100;
const REPORTS: &str = "/app/operator/reports";
const BANS: &str = "/app/operator/bans";
const BLOCKS: &str = "/app/operator/blocks";

#[derive(Template)]
#[template(path = "dashboard/operator/links.html")]
struct Search<'a> {
    page: &'a SignedInUser,
    found: Vec<LinkWithOwner>,
    /// How many more matched than are shown.
    hidden: u64,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "dashboard/operator/reports.html")]
struct Reports<'a> {
    page: &'a SignedInUser,
    reports: Vec<(Report, LinkWithOwner)>,
    total: u64,
}

#[derive(Template)]
#[template(path = "dashboard/operator/bans.html")]
struct Bans<'a> {
    page: &'a SignedInUser,
    bans: Vec<Ban>,
}

#[derive(Template)]
#[template(path = "dashboard/operator/blocks.html")]
struct Blocks<'a> {
    page: &'a SignedInUser,
    blocks: Vec<Block>,
}

async fn with_owner(
    page: &SignedInUser,
    links: impl IntoIterator<Item = Link>,
) -> Result<Vec<LinkWithOwner>, Error> {
    try_join_all(
        links.into_iter().take(SHOWN).map(|link| page.state.links.moderation.with_owner(link, &page.root)),
    )
    .await
}

pub(in crate::web::dashboard) async fn find_links(guest: PageRequest) -> Answer {
    let mut page = guest.operator().await?;
    let (links, cursor) = match page.form.given("q") {
        Some(text) => {
            page.state.links.moderation.search_all(text, page.form.get("after"), &page.root).await?
        }
        None => (Vec::new(), None),
    };
    let next = cursor.map(|cursor| {
        page.form.set("after", cursor);
        page.form.query(&["q", "after"])
    });
    let hidden = links.len().saturating_sub(SHOWN) as u64;
    page.show("Find a link", &Search { page: &page, found: with_owner(&page, links).await?, hidden, next })
}

pub(in crate::web::dashboard) async fn list_reports(guest: PageRequest) -> Answer {
    let page = guest.operator().await?;
    let (reports, links): (Vec<_>, Vec<_>) = page.state.links.moderation.reports().await?.into_iter().unzip();
    let total = reports.len() as u64;
    page.show(
        "Reports",
        &Reports {
            page: &page,
            reports: reports.into_iter().zip(with_owner(&page, links).await?).collect(),
            total,
        },
    )
}

pub(in crate::web::dashboard) async fn dismiss_reports(guest: PageRequest) -> Answer {
    let page = guest.operator().await?;
    if page.form.given("confirmed").is_none() {
        let links = page.state.links.moderation.reports().await?.into_iter().map(|(_, link)| link);
        let found = with_owner(&page, links.filter(|link| Report::id(link) == page.form.get("id"))).await?;
        let Some(found) = found.first() else {
            return Ok(see(REPORTS));
        };
        let question = format!("Dismiss the reports of {}?", text::bare(&found.short_url));
        let consequence = "They are deleted, and the link stays as it is.";
        if let Some(question) = page.ask(&question, consequence, "Dismiss", REPORTS) {
            return question;
        }
    }
    page.state.links.moderation.dismiss_reports(page.form.get("id")).await.map(|()| see(REPORTS))
}

async fn render_bans(page: &SignedInUser) -> Answer {
    page.show("Bans", &Bans { page, bans: page.state.links.moderation.bans().await? })
}

pub(in crate::web::dashboard) async fn list_bans(guest: PageRequest) -> Answer {
    render_bans(&guest.operator().await?).await
}

pub(in crate::web::dashboard) async fn ban(guest: PageRequest) -> Answer {
    let mut page = guest.operator().await?;
    let links = &page.state.links;
    let short_url = page.form.get("link");
    let back = if page.form.get("from") == "reports" { REPORTS } else { BANS };
    match links.moderation.find_by_short_url(short_url, &page.root).await {
        Ok(link) => {
            let urls: BTreeSet<_> = link.destinations().collect();
            let urls: Vec<_> = urls.iter().map(|url| format!("Leads to {url:.200}")).collect();
            let consequence = "Visitors get a 410 page until you lift the ban.";
            if let Some(question) = page.ask_about(
                &format!("Ban {}?", text::bare(short_url)),
                &urls,
                consequence,
                "Ban link",
                back,
            ) {
                return question;
            }
            return links.moderation.ban(short_url, &page.root).await.and(done(back, "stopped"));
        }
        Err(Error::NoSuchLink) => page.refuse(Error::invalid("link", "there is no such link")),
        Err(error) => page.refuse(error),
    }
    render_bans(&page).await
}

pub(in crate::web::dashboard) async fn unban(guest: PageRequest) -> Answer {
    let page = guest.operator().await?;
    page.state.links.moderation.unban(page.form.get("link"), &page.root).await.and(done(BANS, "lifted"))
}

async fn render_blocks(page: &SignedInUser) -> Answer {
    page.show("Blocklist", &Blocks { page, blocks: page.state.tenants.blocks().await? })
}

fn host(page: &SignedInUser) -> Result<Host, Error> {
    Host::parse_pasted(page.form.get("host")).map_err(|error| Error::invalid("host", error))
}

pub(in crate::web::dashboard) async fn list_blocks(guest: PageRequest) -> Answer {
    render_blocks(&guest.operator().await?).await
}

pub(in crate::web::dashboard) async fn block(guest: PageRequest) -> Answer {
    let mut page = guest.operator().await?;
    match host(&page) {
        Ok(host) => {
            let consequence = "Everyone's links to it and its subdomains stop working, and new ones are refused, until you lift the block.";
            if let Some(question) = page.ask(&format!("Block {host}?"), consequence, "Block host", BLOCKS) {
                return question;
            }
            return page.state.tenants.block(&host).await.and(done(BLOCKS, "stopped"));
        }
        Err(error) => page.refuse(error),
    }
    render_blocks(&page).await
}

pub(in crate::web::dashboard) async fn unblock(guest: PageRequest) -> Answer {
    let page = guest.operator().await?;
    page.state.tenants.unblock(&host(&page)?).await.and(done(BLOCKS, "lifted"))
}
