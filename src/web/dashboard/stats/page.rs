//! The stats page of a link or of the whole workspace.

use askama::Template;

use super::{
    breakdown::{Card, Row, VariantResult, lists, variant_results},
    chart::Chart,
    selection::{self, RANGES},
};
use crate::{
    stats::{Period, parse_zone},
    web::{
        dashboard::{
            access::{Viewer, WorkspaceMember, WorkspaceRequest},
            links::view::LinkView,
            ui::{form::query, response::PageResult, text},
        },
        http::qr::Qr,
    },
};

/// A card puts any further rows behind "Show more".
const VISIBLE_ROWS: usize = 7;

#[derive(Template)]
#[template(path = "dashboard/stats/page.html")]
struct StatsPage<'a> {
    request: &'a WorkspaceRequest,
    /// `None` for the whole workspace.
    link: Option<&'a LinkView>,
    qr: Option<Qr>,
    /// The path of this page, without its query.
    path: String,
    csv_url: String,
    period: &'a Period,
    has_clicks: bool,
    headlines: [Headline; 3],
    chart: Chart,
    variants: Vec<VariantResult>,
    cards: Vec<Card>,
}

impl StatsPage<'_> {
    fn range_url(&self, range_key: &str) -> String {
        let zone = self.request.form.given("tz").map(|zone| ("tz", zone));
        format!("{}{}", self.path, query([("range", range_key)].into_iter().chain(zone)))
    }
}

/// A total for the selected period, and for the period of the same length before it.
struct Headline {
    label: &'static str,
    current: u64,
    previous: u64,
}

impl Headline {
    /// `None` if the previous total is zero.
    fn percent_change(&self) -> Option<i64> {
        (self.previous > 0)
            .then(|| ((self.current as f64 / self.previous as f64 - 1.0) * 100.0).round() as i64)
    }
}

pub async fn show_workspace(mut request: WorkspaceMember<Viewer>) -> PageResult {
    render(&mut request, None).await
}

pub async fn show_link(mut request: WorkspaceMember<Viewer>) -> PageResult {
    let link = LinkView::new(request.link().await?, &request);
    render(&mut request, Some(&link)).await
}

async fn render(request: &mut WorkspaceRequest, link: Option<&LinkView>) -> PageResult {
    let period = match selection::period(request) {
        Ok(period) => period,
        Err(error) => {
            request.reject(error);
            // The links on the page must not pass an invalid time zone on.
            request.form.pairs.retain(|(name, value)| name != "tz" || parse_zone(value).is_ok());
            selection::default_period(request)?
        }
    };
    let stats = &request.state.stats;
    let previous_period = period.previous();
    let (report, previous, top_links) = tokio::try_join!(
        stats.report(request.workspace.id, selection::subject(link), &period),
        stats.report(request.workspace.id, selection::subject(link), &previous_period),
        selection::top_links(request, link, &period),
    )?;

    let period_query = request.form.query(&["range", "from", "to", "tz"]);
    let mut cards = Vec::new();
    if link.is_none() {
        let rows = top_links.into_iter().map(|(view, clicks)| Row {
            name: view.label,
            path: Some(view.path + &period_query),
            clicks,
            ..Row::default()
        });
        cards.push(Card::new("Top links", report.clicks, rows.collect()));
    }
    cards.extend(lists(&report).iter().map(Card::from_list));

    let range_key = selection::range_key(request).to_owned();
    request.form.set("range", range_key);
    request.form.set_default("from", period.from);
    request.form.set_default("to", period.to);
    let path = link.map_or_else(|| request.path("/stats"), |view| view.path.clone());
    let page = StatsPage {
        request,
        link,
        qr: link.and_then(|view| Qr::of(&view.short_url)),
        csv_url: format!("{path}/csv{period_query}"),
        path,
        period: &period,
        has_clicks: report.clicks > 0,
        headlines: [
            Headline { label: "Clicks", current: report.clicks, previous: previous.clicks },
            Headline { label: "Visitors", current: report.visitors, previous: previous.visitors },
            Headline { label: "Bots", current: report.bot_clicks, previous: previous.bot_clicks },
        ],
        chart: Chart::new(&report.series, &period, request.state.clock.now()),
        variants: link
            .map(|view| variant_results(&view.settings.variants, &report.lists.variants))
            .unwrap_or_default(),
        cards,
    };
    request.render(link.map_or("Stats", |view| &view.label), &page)
}
