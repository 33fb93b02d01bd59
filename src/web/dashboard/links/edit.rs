//! The form that creates or edits one link, and the download of a link's QR code.

use askama::Template;

use super::{
    fields,
    rows::{RULES, VARIANTS},
    variants,
    view::LinkView,
};
use crate::{
    error::Error,
    model::Link,
    web::{
        dashboard::{
            access::{Member, Viewer, WorkspaceMember, WorkspaceRequest},
            ui::{
                field::{Choice, choices},
                flash::Flash,
                response::PageResult,
            },
        },
        http::{files, qr::QrFormat},
    },
};

#[derive(Template)]
#[template(path = "dashboard/links/edit.html")]
struct LinkFormPage<'a> {
    request: &'a WorkspaceRequest,
    /// `None` for a new link.
    link: Option<LinkView>,
    domains: Vec<Choice>,
    operating_systems: Vec<Choice>,
    statuses: Vec<Choice>,
    winners: Vec<Choice>,
    time_zone_hint: String,
}

impl LinkFormPage<'_> {
    /// Whether the saved link has an A/B test that the form still contains.
    fn has_running_test(&self) -> bool {
        let is_saved = self.link.as_ref().is_some_and(|view| view.settings.variants.len() > 1);
        is_saved && VARIANTS.value(&self.request.form, 1, "url").is_some()
    }

    fn destination_hint(&self) -> &str {
        let form = &self.request.form;
        let variant_url = |row| VARIANTS.value(form, row, "url");
        let is_unused = variant_url(0).is_some()
            && (0..VARIANTS.max_rows).all(|row| variant_url(row) != form.given("url"));
        if is_unused && self.has_running_test() {
            "No variant of the A/B test below uses this destination."
        } else {
            ""
        }
    }

    fn has_password(&self) -> bool {
        self.link.as_ref().is_some_and(|view| view.settings.password.is_some())
    }
}

pub async fn show_new(mut request: WorkspaceMember<Member>) -> PageResult {
    request.form.set_checked("forward_query", true);
    render(&request, None).await
}

pub async fn create_link(mut request: WorkspaceMember<Member>) -> PageResult {
    if !is_adding_row(&request) {
        match create_from_form(&mut request).await {
            Ok(link) => {
                return request.redirect_with(format!("/links/{}", link.handle()), Flash::LinkCreated);
            }
            Err(error) => request.reject(error),
        }
    }
    render(&request, None).await
}

pub async fn show_edit(mut request: WorkspaceMember<Viewer>) -> PageResult {
    let link = request.link().await?;
    let zone = request.session.zone();
    fields::fill(&mut request.form, &link.settings(), &zone);
    render(&request, Some(link)).await
}

pub async fn change_link(mut request: WorkspaceMember<Member>) -> PageResult {
    let link = request.link().await?;
    if !is_adding_row(&request) {
        match update_from_form(&mut request, &link).await {
            Ok(link) => return request.redirect_with(format!("/links/{}", link.handle()), Flash::LinkSaved),
            Err(error) => request.reject(error),
        }
    }
    render(&request, Some(link)).await
}

pub async fn download_qr(request: WorkspaceMember<Viewer>) -> PageResult {
    let view = LinkView::new(request.link().await?, &request);
    let (format, extension) = match request.form.get("format") {
        "png" => (QrFormat::Png, "png"),
        _ => (QrFormat::Svg, "svg"),
    };
    Ok(files::as_download(format.draw(&view.short_url)?, &format!("qr-{}.{extension}", view.link.key.code)))
}

/// "Add a variant" and "Add a rule" post the form only to get it back with one more row.
fn is_adding_row(request: &WorkspaceRequest) -> bool {
    request.form.given("add").is_some()
}

async fn create_from_form(request: &mut WorkspaceMember<Member>) -> Result<Link, Error> {
    let zone = request.session.zone();
    let input = fields::to_input(&mut request.form, &[], &zone)?;
    Ok(request.state.links.creator.create(&request.write_context(), input).await?.into_link())
}

async fn update_from_form(request: &mut WorkspaceMember<Member>, link: &Link) -> Result<Link, Error> {
    let zone = request.session.zone();
    let input = fields::to_input(&mut request.form, &link.settings().variants, &zone)?;
    request.state.links.editor.update(&request.write_context(), link.handle(), &input).await
}

async fn render(request: &WorkspaceRequest, link: Option<Link>) -> PageResult {
    let title = if link.is_some() { "Edit link" } else { "New link" };
    let page = LinkFormPage {
        request,
        link: link.map(|link| LinkView::new(link, request)),
        domains: choices(request.link_hosts().await?.iter().map(|host| (host, host))),
        operating_systems: choices([
            ("", "Any"),
            ("ios", "iOS"),
            ("android", "Android"),
            ("windows", "Windows"),
            ("macos", "macOS"),
            ("linux", "Linux"),
        ]),
        statuses: choices([
            (302, "302 Temporary (counts every click)"),
            (307, "307 Temporary, keeps the HTTP method"),
            (301, "301 Permanent"),
            (308, "308 Permanent, keeps the HTTP method"),
        ]),
        winners: variants::winner_choices(&request.form),
        time_zone_hint: format!("Time zone: {}", request.session.zone().iana_name().unwrap_or("UTC")),
    };
    request.render(title, &page)
}
