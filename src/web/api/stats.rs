//! The workspace API's routes for stats.

use actix_web::{HttpResponse, web::Path};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    auth::{Authorized, ReadKey},
    links::parse_link_id,
    problem::ApiResult,
};
use crate::{
    model::Link,
    stats::{Breakdown, Period, PeriodInput, Point, Report, Subject},
};

/// The breakdowns, such as `referrers`, are sorted by clicks, largest first. They cover whole UTC days.
#[derive(Serialize, ToSchema)]
#[schema(as = Stats)]
struct StatsBody {
    clicks: u64,
    /// A visitor is one IP address with one user agent on one UTC day. Above 4,096 a day, the number is an estimate.
    visitors: u64,
    bot_clicks: u64,
    /// The clicks in each interval, including intervals with none. They add up to `clicks`.
    series: Vec<Point>,
    referrers: Vec<BreakdownRow>,
    countries: Vec<BreakdownRow>,
    devices: Vec<BreakdownRow>,
    browsers: Vec<BreakdownRow>,
    systems: Vec<BreakdownRow>,
    /// The names are `qr` for scans of the QR code, and `link` for all other clicks.
    sources: Vec<BreakdownRow>,
    /// A variant is listed by its name, or by its URL if it has no name.
    variants: Vec<BreakdownRow>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Share)]
struct BreakdownRow {
    name: String,
    clicks: u64,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WorkspaceStats)]
struct WorkspaceStatsBody {
    #[serde(flatten)]
    stats: StatsBody,
    /// The 100 links with the most clicks.
    links: Vec<TopLink>,
}

#[derive(Serialize, ToSchema)]
struct TopLink {
    /// The short URL.
    name: String,
    clicks: u64,
    id: String,
    domain: String,
    code: String,
    url: String,
    title: Option<String>,
}

impl From<Report> for StatsBody {
    fn from(Report { clicks, visitors, bot_clicks, series, lists }: Report) -> Self {
        let to_rows = |Breakdown(counts)| {
            counts.into_iter().map(|(name, clicks)| BreakdownRow { name, clicks }).collect()
        };
        Self {
            clicks,
            visitors,
            bot_clicks,
            series,
            referrers: to_rows(lists.referrers),
            countries: to_rows(lists.countries),
            devices: to_rows(lists.devices),
            browsers: to_rows(lists.browsers),
            systems: to_rows(lists.systems),
            sources: to_rows(lists.sources),
            variants: to_rows(lists.variants),
        }
    }
}

/// Read a link's stats
#[utoipa::path(get, path = "/v1/links/{id}/stats", tag = "Stats", params(("id" = String, Path), PeriodInput), responses(
    (status = 200, body = StatsBody, description = "The stats, which lag by at most 15 seconds"),
))]
pub(super) async fn show_link_stats(caller: Authorized<ReadKey>, id: Path<String>) -> ApiResult {
    let link = caller.state.links.search.get(caller.workspace.id, parse_link_id(&id)?).await?;
    let period = Period::parse(&caller.query()?, caller.state.clock.now())?;
    let report =
        caller.state.stats.report(caller.workspace.id, Subject::Link(link.details.position), &period).await?;
    Ok(HttpResponse::Ok().json(StatsBody::from(report)))
}

/// Read the workspace's stats
#[utoipa::path(get, path = "/v1/stats", tag = "Stats", params(PeriodInput), responses(
    (status = 200, body = WorkspaceStatsBody, description = "The stats, which lag by at most 15 seconds"),
))]
pub(super) async fn show_workspace_stats(caller: Authorized<ReadKey>) -> ApiResult {
    let state = &caller.state;
    let workspace = &caller.workspace;
    let period = Period::parse(&caller.query()?, caller.state.clock.now())?;
    let (report, top_links) = tokio::try_join!(
        state.stats.report(workspace.id, Subject::Workspace, &period),
        state.stats.top_links(workspace.id, &period, &state.links.search),
    )?;
    let to_top_link = |(link, clicks): (Link, u64)| {
        let origin = state.directory.sites().link_origin(&link, workspace, &caller.root);
        TopLink {
            name: origin.short_url(&link.key.code),
            clicks,
            id: link.handle().to_string(),
            domain: origin.host().to_string(),
            code: link.key.code.to_string(),
            url: link.url,
            title: link.details.title,
        }
    };
    let links = top_links.into_iter().map(to_top_link).collect();
    Ok(HttpResponse::Ok().json(WorkspaceStatsBody { stats: report.into(), links }))
}
