use actix_web::{HttpResponse, web::Path};
use serde::Serialize;
use utoipa::ToSchema;

use super::{caller::Reader, links::handle, problem::Reply};
use crate::{
    model::Link,
    stats::{Counts, Period, PeriodInput, Point, Report, Subject},
};

/// Each list is largest first, and goes by UTC days.
#[derive(Serialize, ToSchema)]
#[schema(as = Stats)]
struct StatsBody {
    clicks: u64,
    /// One address and user agent on one UTC day. Above 4,096 a day it is an estimate.
    visitors: u64,
    bot_clicks: u64,
    /// With the empty periods. It adds up to `clicks`.
    series: Vec<Point>,
    referrers: Vec<Share>,
    countries: Vec<Share>,
    devices: Vec<Share>,
    browsers: Vec<Share>,
    systems: Vec<Share>,
    /// `qr` or `link`.
    sources: Vec<Share>,
    /// By name, or by URL for one that has none.
    variants: Vec<Share>,
}

#[derive(Serialize, ToSchema)]
struct Share {
    name: String,
    clicks: u64,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WorkspaceStats)]
struct WorkspaceStatsBody {
    #[serde(flatten)]
    stats: StatsBody,
    /// The top 100.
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
        let shares =
            |Counts(counts)| counts.into_iter().map(|(name, clicks)| Share { name, clicks }).collect();
        Self {
            clicks,
            visitors,
            bot_clicks,
            series,
            referrers: shares(lists.referrers),
            countries: shares(lists.countries),
            devices: shares(lists.devices),
            browsers: shares(lists.browsers),
            systems: shares(lists.systems),
            sources: shares(lists.sources),
            variants: shares(lists.variants),
        }
    }
}

/// Read a link's stats
#[utoipa::path(get, path = "/v1/links/{id}/stats", tag = "Stats", params(("id" = String, Path), PeriodInput), responses(
    (status = 200, body = StatsBody, description = "Current within 15 seconds"),
))]
pub(super) async fn show_link_stats(caller: Reader, id: Path<String>) -> Reply {
    let link = caller.state.links.search.get(caller.workspace.id, handle(&id)?).await?;
    let period = Period::parse(&caller.query()?, caller.state.clock.now())?;
    let report =
        caller.state.stats.report(caller.workspace.id, Subject::Link(link.details.position), &period).await?;
    Ok(HttpResponse::Ok().json(StatsBody::from(report)))
}

/// Read the workspace's stats
#[utoipa::path(get, path = "/v1/stats", tag = "Stats", params(PeriodInput), responses(
    (status = 200, body = WorkspaceStatsBody, description = "Current within 15 seconds"),
))]
pub(super) async fn show_workspace_stats(caller: Reader) -> Reply {
    let state = &caller.state;
    let workspace = &caller.workspace;
    let period = Period::parse(&caller.query()?, caller.state.clock.now())?;
    let (report, top) = tokio::try_join!(
        state.stats.report(workspace.id, Subject::Workspace, &period),
        state.stats.top_links(workspace.id, &period, &state.links.search),
    )?;
    let describe = |(link, clicks): (Link, u64)| {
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
    let links = top.into_iter().map(describe).collect();
    Ok(HttpResponse::Ok().json(WorkspaceStatsBody { stats: report.into(), links }))
}
