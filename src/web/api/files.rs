//! Import and export.

use actix_web::{
    HttpResponse,
    web::{Path, Payload},
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    caller::{Reader, Writer},
    problem::Reply,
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
struct LinkImport {
    /// Only say what would happen.
    dry_run: Option<bool>,
    /// Put every link there. Without it a row keeps its own host, and one that names none goes to the root.
    domain: Option<String>,
}

/// Import links from a file
///
/// The kind of file is told from its header. The good rows go in, and nothing is overwritten. At most 100,000
/// rows and 32 MiB.
#[utoipa::path(post, path = "/v1/links/import", tag = "Links", params(LinkImport),
    request_body(content = String, content_type = "text/csv", example = "code,url\nboots,https://example.com/boots"),
    responses((status = 200, body = ImportResult, description = "What became of the rows")),
)]
pub(super) async fn import_links(caller: Writer, payload: Payload) -> Reply {
    let LinkImport { dry_run, domain } = caller.query()?;
    let domain = domain.as_deref().filter(|host| !host.is_empty()).map(Host::parse).transpose();
    let domain = domain.map_err(|error| Error::invalid("domain", error))?;
    let mut sheet = files::open(files::read(&caller.request, payload).await?).await?;
    let run = ImportOptions { is_dry_run: dry_run == Some(true), domain, progress: &|_| () };
    Ok(HttpResponse::Ok().json(caller.state.import_links(&caller.write_context(), &mut sheet, &run).await?))
}

/// Export every link
///
/// It holds password hashes, so it needs a key that may write.
#[utoipa::path(get, path = "/v1/links/export", tag = "Links", responses(
    (status = 200, body = String, content_type = "text/csv", description = "A file that imports again"),
))]
pub(super) async fn export_links(caller: Writer) -> Reply {
    let export = caller.state.export_links(&caller.workspace, &caller.root).await?;
    Ok(files::stream(export, &format!("links-{}.csv", caller.workspace.name)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct MapImport {
    /// Only say what would happen.
    dry_run: Option<bool>,
}

/// Import redirects and entities from a file
///
/// The kind of file is told from its first rows. The good rows go in at once, and nothing is overwritten. At most
/// 100,000 rows and 32 MiB.
#[utoipa::path(post, path = "/v1/domains/{host}/map/import", tag = "Maps", params(("host" = String, Path), MapImport),
    request_body(content = String, content_type = "text/csv", example = "from,to\n/old,/new"),
    responses((status = 200, body = ImportResult, description = "What became of the rows")),
)]
pub(super) async fn import_map(caller: Writer, host: Path<String>, payload: Payload) -> Reply {
    let map = caller.map(&host).await?;
    let MapImport { dry_run } = caller.query()?;
    let mut sheet = files::open(files::read(&caller.request, payload).await?).await?;
    let run = ImportOptions { is_dry_run: dry_run == Some(true), domain: None, progress: &|_| () };
    Ok(HttpResponse::Ok().json(map.import(&mut sheet, &run).await?))
}

/// Export the map
#[utoipa::path(get, path = "/v1/domains/{host}/map/export", tag = "Maps", params(("host" = String, Path)), responses(
    (status = 200, body = String, content_type = "text/csv", description = "A file that imports again"),
))]
pub(super) async fn export_map(caller: Reader, host: Path<String>) -> Reply {
    let map = caller.map(&host).await?;
    Ok(files::stream(caller.state.export_map(&map)?, &format!("map-{}.csv", map.host)))
}
