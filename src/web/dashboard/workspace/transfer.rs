//! Importing and exporting links and URL maps.
//!
//! The preview page carries the uploaded file in a hidden field and posts it back to confirm the import.
//! So no node has to remember the file, and it never goes into the store, which may be a small Redis.

use actix_web::{HttpResponse, web::Bytes};
use askama::Template;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    error::Error,
    maps::Map,
    model::Host,
    transfer::{Column, ImportOptions, ImportResult, Sheet},
    web::{
        dashboard::{
            access::{Member, Viewer, WorkspaceMember, WorkspaceRequest},
            ui::{
                field::{Choice, choices},
                form::Form,
                response::PageResult,
                text,
            },
        },
        http::{body::MAX_FILE_BYTES, files},
    },
};

const MAX_LISTED_ERRORS: usize = 50;

/// What differs between the pages that import links and a URL map.
struct ImportTarget {
    /// What one row becomes, for a button such as "Import 3 links".
    noun: &'static str,
    title: String,
    /// The page that lists the imported items.
    list_path: String,
    list_label: &'static str,
    /// The domains that the links can go on. It is empty for a URL map.
    domains: Vec<Choice>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Preview,
    Import,
    DownloadFailedRows,
}

/// The result of a preview or of the import itself.
struct ImportSummary {
    result: ImportResult,
    is_imported: bool,
    file_base64: String,
    used_columns: Vec<String>,
    ignored_columns: Vec<String>,
}

#[derive(Template)]
#[template(path = "dashboard/workspace/import.html")]
struct ImportPage<'a> {
    request: &'a WorkspaceRequest,
    target: &'a ImportTarget,
    /// `None` until a file has been uploaded.
    summary: Option<ImportSummary>,
}

pub async fn show_link_import(mut request: WorkspaceMember<Member>) -> PageResult {
    let target = ImportTarget::links(&request).await?;
    render_upload_form(&mut request, &target, None)
}

pub async fn import_links(mut request: WorkspaceMember<Member>) -> PageResult {
    let target = ImportTarget::links(&request).await?;
    let import = async |sheet: &mut _, options: &ImportOptions| {
        request.state.import_links(&request.write_context(), sheet, options).await
    };
    let result = run_step(&request, &target, import).await;
    result.or_else(|error| render_upload_form(&mut request, &target, Some(error)))
}

pub async fn show_map_import(mut request: WorkspaceMember<Member>) -> PageResult {
    let target = ImportTarget::map(&request, &request.map().await?);
    render_upload_form(&mut request, &target, None)
}

pub async fn import_map(mut request: WorkspaceMember<Member>) -> PageResult {
    let map = request.map().await?;
    let target = ImportTarget::map(&request, &map);
    let import = async |sheet: &mut _, options: &ImportOptions| map.import(sheet, options).await;
    let result = run_step(&request, &target, import).await;
    result.or_else(|error| render_upload_form(&mut request, &target, Some(error)))
}

pub async fn export_links(request: WorkspaceMember<Member>) -> PageResult {
    let export = request.state.export_links(&request.workspace, &request.root).await?;
    Ok(files::download_export(export, &format!("links-{}.csv", request.workspace.name)))
}

pub async fn export_map(request: WorkspaceMember<Viewer>) -> PageResult {
    let map = request.map().await?;
    Ok(files::download_export(request.state.export_map(&map)?, &format!("map-{}.csv", map.host)))
}

impl ImportTarget {
    async fn links(request: &WorkspaceRequest) -> Result<Self, Error> {
        let mut domains =
            choices([("", format!("Use each row's domain (default: {})", request.root.host()))]);
        domains.extend(choices(request.link_hosts().await?.iter().map(|host| (host, host))));
        Ok(Self {
            noun: "link",
            title: "Import links".to_owned(),
            list_path: request.path(""),
            list_label: "Links",
            domains,
        })
    }

    fn map(request: &WorkspaceRequest, map: &Map) -> Self {
        Self {
            noun: "path",
            title: format!("Import redirects for {}", map.host),
            list_path: request.path(format_args!("/domains/{}/map", map.host)),
            list_label: "URL map",
            domains: Vec::new(),
        }
    }
}

impl Step {
    fn from_form(form: &Form) -> Self {
        match form.get("step") {
            // If the user has chosen another domain since the preview, they get a new preview first.
            "import" if form.get("domain") == form.get("previewed_domain") => Self::Import,
            "failed" => Self::DownloadFailedRows,
            _ => Self::Preview,
        }
    }
}

async fn run_step<C: Column>(
    request: &WorkspaceMember<Member>,
    target: &ImportTarget,
    import: impl AsyncFn(&mut Sheet<C>, &ImportOptions) -> Result<ImportResult, Error>,
) -> PageResult {
    let file = posted_file(request)?;
    let step = Step::from_form(&request.form);
    let domain = request.form.given("domain").map(Host::parse).transpose();
    let domain = domain.map_err(|error| Error::invalid("domain", error))?;
    let mut sheet = files::open_sheet(file.clone()).await?;
    let options = ImportOptions { is_dry_run: step != Step::Import, domain, progress: &|_| () };
    let result = import(&mut sheet, &options).await?;
    if step == Step::DownloadFailedRows {
        let response = HttpResponse::Ok().content_type(files::CSV).body(sheet.failed_rows(result).await?);
        return Ok(files::as_download(response, "failed-rows.csv"));
    }
    let (used_columns, ignored_columns) = sheet.column_names();
    let summary = ImportSummary {
        result,
        is_imported: step == Step::Import,
        file_base64: BASE64_STANDARD.encode(file),
        used_columns,
        ignored_columns,
    };
    request.render(&target.title, &ImportPage { request, target, summary: Some(summary) })
}

/// The uploaded file, or the copy that the preview page posted back in its field `held`.
fn posted_file(request: &WorkspaceRequest) -> Result<Bytes, Error> {
    let from_preview = || BASE64_STANDARD.decode(request.form.raw("held")).unwrap_or_default().into();
    let file = request.file.clone().unwrap_or_else(from_preview);
    if file.is_empty() { Err(Error::invalid("file", "choose a file that is not empty")) } else { Ok(file) }
}

fn render_upload_form(
    request: &mut WorkspaceRequest,
    target: &ImportTarget,
    error: Option<Error>,
) -> PageResult {
    // A problem is rendered beside a field only if the form has a value for it, and an upload sets no value.
    request.form.set_default("file", "");
    if let Some(error) = error {
        request.reject(error);
    }
    request.render(&target.title, &ImportPage { request, target, summary: None })
}
