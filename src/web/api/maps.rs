use std::collections::BTreeMap;

use actix_web::{
    HttpResponse,
    web::{Path, Payload},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    caller::{Caller, List, Reader, Writer, cursor, page_size},
    domains::known_host,
    problem::Reply,
};
use crate::{
    error::Error,
    maps::{Action, EntityInput, Map, Miss, Redirect, RedirectInput},
    support::json::{self, AtMost, Object},
    web::http::body::{MAX_FILE_BYTES, MAX_FILE_ROWS},
};

const MAX_IDS: usize = 1000;

impl<const WRITES: bool> Caller<WRITES> {
    pub async fn map(&self, host: &str) -> Result<Map<'_>, Error> {
        self.state.maps.open(&self.workspace, &known_host(host)?, &self.root).await
    }
}

#[derive(Serialize, ToSchema)]
struct Changed {
    /// If not, nothing was written.
    changed: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Placement {
    /// The public path. Another entity's is 409.
    #[schema(example = "/blue-widget/SKU12345/p/")]
    path: String,
    /// The route inside the site.
    #[schema(example = "/catalog/product/42")]
    target: String,
}

/// Write one entity
///
/// Its earlier paths answer 301 to the new one.
#[utoipa::path(put, path = "/v1/domains/{host}/map/entities/{entity}", tag = "Maps", params(("host" = String, Path), ("entity" = String, Path)), request_body = Placement, responses(
    (status = 200, body = Changed, description = "It is in the map"),
))]
pub(super) async fn put_entity(caller: Writer, path: Path<(String, String)>, payload: Payload) -> Reply {
    let (host, entity) = path.into_inner();
    let map = caller.map(&host).await?;
    let Placement { path, target } = caller.body(payload).await?;
    Ok(HttpResponse::Ok()
        .json(Changed { changed: map.put_entity(&EntityInput { entity, path, target }).await? }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Farewell {
    /// Leave a 301 to this path or URL.
    redirect_to: Option<String>,
}

/// Take an entity out of the map
#[utoipa::path(delete, path = "/v1/domains/{host}/map/entities/{entity}", tag = "Maps", params(("host" = String, Path), ("entity" = String, Path), Farewell), responses(
    (status = 204, description = "It has left"),
))]
pub(super) async fn delete_entity(caller: Writer, path: Path<(String, String)>) -> Reply {
    let map = caller.map(&path.0).await?;
    let Farewell { redirect_to } = caller.query()?;
    map.delete_entity(&path.1, redirect_to.as_deref().filter(|to| !to.is_empty())).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Serialize, ToSchema)]
struct Paths {
    /// By entity, as they were written. Unknown ones are left out.
    paths: BTreeMap<String, String>,
}

/// Look up the paths of up to 1,000 entities
#[utoipa::path(get, path = "/v1/domains/{host}/map/entities", tag = "Maps", params(("host" = String, Path), ("id" = Vec<String>, Query)), responses(
    (status = 200, body = Paths, description = "The reverse map"),
))]
pub(super) async fn show_paths(caller: Reader, host: Path<String>) -> Reply {
    let map = caller.map(&host).await?;
    let id = |(key, value): (String, String)| {
        if key == "id" { Ok(value) } else { Err(Error::invalid(key, "is not a parameter of this route")) }
    };
    let ids = caller.query::<Vec<_>>()?.into_iter().map(id).collect::<Result<_, _>>()?;
    let AtMost::<_, MAX_IDS>(ids) = AtMost::new("id", ids)?;
    Ok(HttpResponse::Ok().json(Paths { paths: caller.state.maps.paths(map.domain, &ids).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AllEntities {
    #[schema(value_type = Vec<EntityInput>, max_items = 100_000)]
    entities: AtMost<Object<EntityInput>, MAX_FILE_ROWS>,
    /// Without it, an empty list or one under half the present size is 422.
    #[serde(default)]
    force: bool,
}

/// Replace all entities
///
/// Visitors see the old map or the new. One faulty row refuses the whole list.
#[utoipa::path(put, path = "/v1/domains/{host}/map/entities", tag = "Maps", params(("host" = String, Path)), request_body = AllEntities, responses(
    (status = 200, body = Changed, description = "The map has exactly these entities"),
))]
pub(super) async fn replace_entities(caller: Writer, host: Path<String>, payload: Payload) -> Reply {
    let map = caller.map(&host).await?;
    let AllEntities { entities, force } = json::parse(&caller.bytes(payload, MAX_FILE_BYTES).await?)?;
    let entities: Vec<_> = entities.0.into_iter().map(|Object(entity)| entity).collect();
    Ok(HttpResponse::Ok().json(Changed { changed: map.replace_entities(&entities, force).await? }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PageQuery {
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<u16>,
    cursor: Option<String>,
}

/// List the redirects, by source
#[utoipa::path(get, path = "/v1/domains/{host}/map/redirects", tag = "Maps", params(("host" = String, Path), PageQuery), responses(
    (status = 200, body = List<Redirect>, description = "A page of redirects"),
))]
pub(super) async fn list_redirects(caller: Reader, host: Path<String>) -> Reply {
    let map = caller.map(&host).await?;
    let PageQuery { limit, cursor } = caller.query()?;
    let page = map.redirects("", cursor.as_deref().unwrap_or(""), page_size(limit)?).await?;
    Ok(HttpResponse::Ok().json(List { data: page.items, next_cursor: page.next }))
}

#[derive(Serialize, ToSchema)]
struct WrittenRedirect {
    #[serde(flatten)]
    redirect: Redirect,
    changed: bool,
}

/// Write a redirect
///
/// One that would close a loop is 422.
#[utoipa::path(put, path = "/v1/domains/{host}/map/redirects", tag = "Maps", params(("host" = String, Path)), request_body = RedirectInput, responses(
    (status = 200, body = WrittenRedirect, description = "The redirect"),
))]
pub(super) async fn put_redirect(caller: Writer, host: Path<String>, payload: Payload) -> Reply {
    let map = caller.map(&host).await?;
    let (redirect, changed) = map.put_redirect(&caller.body(payload).await?).await?;
    Ok(HttpResponse::Ok().json(WrittenRedirect { redirect, changed }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Source {
    from: String,
}

/// Delete a redirect
#[utoipa::path(delete, path = "/v1/domains/{host}/map/redirects", tag = "Maps", params(("host" = String, Path), Source), responses(
    (status = 204, description = "It is deleted"),
))]
pub(super) async fn delete_redirect(caller: Writer, host: Path<String>) -> Reply {
    caller.map(&host).await?.delete_redirect(&caller.query::<Source>()?.from).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Asked {
    /// With its query, if it has one.
    path: String,
}

#[derive(Serialize, ToSchema)]
struct Resolved {
    /// `rewrite`, `redirect` or `none`.
    action: &'static str,
    /// With the query carried along. `null` for `none` and for 410.
    #[schema(required)]
    target: Option<String>,
    /// Of a redirect.
    #[schema(required)]
    status: Option<u16>,
}

/// Ask what the map does with a path
#[utoipa::path(get, path = "/v1/domains/{host}/map/resolve", tag = "Maps", params(("host" = String, Path), Asked), responses(
    (status = 200, body = Resolved, description = "What to do"),
))]
pub(super) async fn resolve_path(caller: Reader, host: Path<String>) -> Reply {
    let (action, target, status) =
        match caller.map(&host).await?.resolve(&caller.query::<Asked>()?.path).await? {
            Some(Action::Rewrite(target)) => ("rewrite", Some(target), None),
            Some(Action::Redirect { status, location }) => {
                ("redirect", Some(String::from_utf8_lossy(&location).into_owned()), Some(status))
            }
            Some(Action::Gone) => ("redirect", None, Some(410)),
            None => ("none", None, None),
        };
    Ok(HttpResponse::Ok().json(Resolved { action, target, status }))
}

/// List the paths most often answered 404
#[utoipa::path(get, path = "/v1/domains/{host}/map/misses", tag = "Maps", params(("host" = String, Path), PageQuery), responses(
    (status = 200, body = List<Miss>, description = "Current within 15 seconds"),
))]
pub(super) async fn list_misses(caller: Reader, host: Path<String>) -> Reply {
    let map = caller.map(&host).await?;
    let PageQuery { limit, cursor: start } = caller.query()?;
    let start = cursor(start.as_deref(), |text| text.parse::<u16>().ok())?.map_or(0, usize::from);
    let limit = usize::from(page_size(limit)?);
    let misses = map.misses().await?;
    let next_cursor = (start + limit < misses.len()).then(|| (start + limit).to_string());
    Ok(HttpResponse::Ok()
        .json(List { data: misses.into_iter().skip(start).take(limit).collect(), next_cursor }))
}
