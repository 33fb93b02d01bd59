//! The stats as a CSV file. All the lists go into one table, whose columns are a section, a name and a count.

use actix_web::HttpResponse;

use super::{breakdown::lists, selection};
use crate::{
    stats::{Breakdown, Interval},
    support::spreadsheet,
    web::{
        dashboard::{
            access::{Viewer, WorkspaceMember, WorkspaceRequest},
            links::view::LinkView,
            ui::response::PageResult,
        },
        http::files,
    },
};

pub async fn download_workspace_csv(request: WorkspaceMember<Viewer>) -> PageResult {
    download_csv(&request, None).await
}

pub async fn download_link_csv(request: WorkspaceMember<Viewer>) -> PageResult {
    let link = LinkView::new(request.link().await?, &request);
    download_csv(&request, Some(&link)).await
}

async fn download_csv(request: &WorkspaceRequest, link: Option<&LinkView>) -> PageResult {
    let period = selection::period(request)?;
    let report = request.state.stats.report(request.workspace.id, selection::subject(link), &period).await?;
    let top_links = selection::top_links(request, link, &period).await?;

    let mut file = spreadsheet::Writer::with_header(["section", "name", "count"])?;
    let mut write_row = |section: &str, name: &str, count: u64| {
        file.row([section.to_owned(), name.to_owned(), count.to_string()])
    };
    write_row("totals", "clicks", report.clicks)?;
    write_row("totals", "visitors", report.visitors)?;
    write_row("totals", "bot_clicks", report.bot_clicks)?;
    let time_format = if period.interval == Interval::Hour { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d" };
    for point in &report.series {
        let start = period.zone.to_datetime(point.start).strftime(time_format).to_string();
        write_row("series", &start, point.clicks)?;
    }
    let sections = lists(&report).map(|list| (list.key, list.counts));
    for (section, Breakdown(counts)) in sections.into_iter().chain([("variants", &report.lists.variants)]) {
        for (name, clicks) in counts {
            write_row(section, name, *clicks)?;
        }
    }
    for (view, clicks) in top_links {
        write_row("links", &view.short_url, clicks)?;
    }

    let response = HttpResponse::Ok().content_type(files::CSV).body(file.into_bytes()?);
    let name = link.map_or(request.workspace.name.as_str(), |view| view.link.key.code.as_str());
    Ok(files::as_download(response, &format!("stats-{name}-{}-{}.csv", period.from, period.to)))
}
