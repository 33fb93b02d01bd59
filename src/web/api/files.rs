//! The workspace API's routes that import and export files.

use actix_web::{
    HttpResponse,
    web::{Path, Payload},
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    auth::{Authorized, ReadKey, WriteKey},
    problem::ApiResult,
};
use crate::{
    error::Error,
    model::Host,
    transfer::{ImportOptions, ImportResult},
    web::http::files,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ImportLinksQuery {
    /// Report what the import would do, and change nothing.
    dry_run: Option<bool>,
    /// The domain for all the links. By default each row's own domain is used, or the root domain if the
    /// row has none.
    domain: Option<String>,
}

/// Import links from a file
///
/// The file's format is detected from its header row. Every valid row is imported, and no existing link is
/// overwritten. A file may have at most 100,000 rows and 32 MiB.
#[utoipa::path(post, path = "/v1/links/import", tag = "Links", params(ImportLinksQuery),
    request_body(content = String, content_type = "text/csv", example = "code,url\nboots,https://example.com/boots"),
    responses((status = 200, body = ImportResult, description = "The result of the import")),
)]
pub(super) async fn import_links(caller: Authorized<WriteKey>, payload: Payload) -> ApiResult {
    let ImportLinksQuery { dry_run, domain } = caller.query()?;
    let domain = domain.as_deref().filter(|host| !host.is_empty()).map(Host::parse).transpose();
    let domain = domain.map_err(|error| Error::invalid("domain", error))?;
    let mut sheet = files::open_sheet(files::read_upload(&caller.request, payload).await?).await?;
    let options = ImportOptions { is_dry_run: dry_run == Some(true), domain, progress: &|_| () };
    Ok(HttpResponse::Ok()
        .json(caller.state.import_links(&caller.write_context(), &mut sheet, &options).await?))
}

/// Export every link
///
/// The file contains password hashes, so this route needs a key that may write.
#[utoipa::path(get, path = "/v1/links/export", tag = "Links", responses(
    (status = 200, body = String, content_type = "text/csv", description = "A CSV file that can be imported again"),
))]
pub(super) async fn export_links(caller: Authorized<WriteKey>) -> ApiResult {
    let export = caller.state.export_links(&caller.workspace, &caller.root).await?;
    Ok(files::download_export(export, &format!("links-{}.csv", caller.workspace.name)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ImportMapQuery {
    /// Report what the import would do, and change nothing.
    dry_run: Option<bool>,
}

/// Import redirects and entities from a file
///
/// The file's format is detected from its first rows. All valid rows take effect together, and no existing
/// map entry is overwritten. A file may have at most 100,000 rows and 32 MiB.
#[utoipa::path(post, path = "/v1/domains/{host}/map/import", tag = "Maps", params(("host" = String, Path), ImportMapQuery),
    request_body(content = String, content_type = "text/csv", example = "from,to\n/old,/new"),
    responses((status = 200, body = ImportResult, description = "The result of the import")),
)]
pub(super) async fn import_map(
    caller: Authorized<WriteKey>,
    host: Path<String>,
    payload: Payload,
) -> ApiResult {
    let map = caller.open_map(&host).await?;
    let ImportMapQuery { dry_run } = caller.query()?;
    let mut sheet = files::open_sheet(files::read_upload(&caller.request, payload).await?).await?;
    let options = ImportOptions { is_dry_run: dry_run == Some(true), domain: None, progress: &|_| () };
    Ok(HttpResponse::Ok().json(map.import(&mut sheet, &options).await?))
}

/// Export a URL map
#[utoipa::path(get, path = "/v1/domains/{host}/map/export", tag = "Maps", params(("host" = String, Path)), responses(
    (status = 200, body = String, content_type = "text/csv", description = "A CSV file that can be imported again"),
))]
pub(super) async fn export_map(caller: Authorized<ReadKey>, host: Path<String>) -> ApiResult {
    let map = caller.open_map(&host).await?;
    Ok(files::download_export(caller.state.export_map(&map)?, &format!("map-{}.csv", map.host)))
}
