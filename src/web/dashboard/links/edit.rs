//! Making and editing one link.

use askama::Template;

use super::{
    fields::{self, RULES, VARIANTS},
    list::LinkView,
    variants,
};
use crate::{
    error::Error,
    model::{Link, LinkHandle, Role},
    web::{
        dashboard::{
            Answer,
            auth::access::{PageRequest, WorkspaceMember},
            ui::field::choices,
        },
        http::{files, qr::QrFormat},
    },
};

#[derive(Template)]
#[template(path = "dashboard/links/edit.html")]
struct LinkForm<'a> {
    page: &'a WorkspaceMember,
    /// `None` for a new link.
    link: Option<LinkView>,
    domains: Vec<(String, String)>,
    systems: Vec<(String, String)>,
    statuses: Vec<(String, String)>,
    endings: Vec<(String, String)>,
    zone: String,
}

impl LinkForm<'_> {
    fn has_test(&self) -> bool {
        let is_saved = self.link.as_ref().is_some_and(|view| view.link.details.options.variants.len() > 1);
        is_saved && self.page.form.given(&VARIANTS.field(1, "url")).is_some()
    }

    fn destination_hint(&self) -> &str {
        let form = &self.page.form;
        let url = |row| form.given(&VARIANTS.field(row, "url"));
        let is_left_out = url(0).is_some() && (0..VARIANTS.most).all(|row| url(row) != form.given("url"));
        if is_left_out && self.has_test() { "The A/B test below sends nobody here." } else { "" }
    }

    fn has_password(&self) -> bool {
        self.link.as_ref().is_some_and(|view| view.link.details.options.password_hash.is_some())
    }
}

impl WorkspaceMember {
    /// The one that the path names.
    pub async fn link(&self) -> Result<Link, Error> {
        self.state
            .links
            .search
            .get(self.workspace.id, LinkHandle::parse(self.segment("id")).ok_or(Error::NoSuchLink)?)
            .await
    }

    pub async fn link_hosts(&self) -> Result<Vec<String>, Error> {
        let hosts = self.state.tenants.link_hosts(&self.workspace, &self.root).await?;
        Ok(hosts.iter().map(ToString::to_string).collect())
    }
}

async fn render(page: &WorkspaceMember, link: Option<Link>) -> Answer {
    let form = LinkForm {
        page,
        link: link.map(|link| LinkView::new(link, page)),
        domains: choices(page.link_hosts().await?.iter().map(|host| (host, host))),
        systems: choices([
            ("", "Any"),
            ("ios", "iOS"),
            ("android", "Android"),
            ("windows", "Windows"),
            ("macos", "macOS"),
            ("linux", "Linux"),
        ]),
        statuses: choices([
            (302, "302 Temporary (counts every click)"),
            (307, "307 Temporary, keeps the method"),
            (301, "301 Permanent"),
            (308, "308 Permanent, keeps the method"),
        ]),
        endings: variants::endings(&page.form),
        zone: page.session.zone().iana_name().unwrap_or("UTC").to_owned(),
    };
    page.show(if form.link.is_some() { "Edit link" } else { "New link" }, &form)
}

pub(crate) async fn show_new(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Member).await?;
    page.form.set("forward_query", "on");
    render(&page, None).await
}

pub(crate) async fn create_link(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Member).await?;
    if page.form.given("add").is_none() {
        let zone = page.session.zone();
        let input = fields::read(&mut page.form, &[], &zone);
        match async { page.state.links.creator.create(&page.write_context(), input?).await }.await {
            Ok(created) => return page.done(format_args!("/links/{}", created.into_link().handle()), "made"),
            Err(error) => page.refuse(error),
        }
    }
    render(&page, None).await
}

pub(crate) async fn show_edit(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Viewer).await?;
    let link = page.link().await?;
    let zone = page.session.zone();
    fields::fill(&mut page.form, &link, &zone);
    render(&page, Some(link)).await
}

pub(crate) async fn change_link(guest: PageRequest) -> Answer {
    let mut page = guest.insider(Role::Member).await?;
    let link = page.link().await?;
    let zone = page.session.zone();
    if page.form.given("add").is_none() {
        let input = fields::read(&mut page.form, &link.settings().variants, &zone);
        match async { page.state.links.editor.update(&page.write_context(), link.handle(), &input?).await }
            .await
        {
            Ok(link) => return page.done(format_args!("/links/{}", link.handle()), "saved"),
            Err(error) => page.refuse(error),
        }
    }
    render(&page, Some(link)).await
}

pub(crate) async fn download_qr(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Viewer).await?;
    let view = LinkView::new(page.link().await?, &page);
    let (format, extension) =
        if page.form.get("format") == "png" { (QrFormat::Png, "png") } else { (QrFormat::Svg, "svg") };
    Ok(files::saved_as(format.draw(&view.short_url)?, &format!("qr-{}.{extension}", view.link.key.code)))
}
