//! The stats of a link and of the workspace, as a page and as a file.

use actix_web::HttpResponse;
use askama::Template;
use jiff::ToSpan;

use super::{
    breakdown::{Card, Row, Side, lists, sides},
    chart::Chart,
};
use crate::{
    error::Error,
    model::Role,
    stats::{Counts, Interval, Period, PeriodInput, Subject, parse_zone},
    support::spreadsheet,
    web::{
        dashboard::{
            Answer,
            auth::access::{PageRequest, WorkspaceMember},
            links::list::LinkView,
            ui::{form::query, text},
        },
        http::{files, qr::Qr},
    },
};

/// The value of `range`, its label and its days.
const RANGES: [(&str, &str, i32); 5] = [
    ("today", "Today", 1),
    ("7d", "7 days", 7),
    ("30d", "30 days", 30),
    ("90d", "90 days", 90),
    ("12m", "12 months", 365),
];
const USUAL_RANGE: &str = "30d";
const ROWS_IN_VIEW: usize = 7;

#[derive(Template)]
#[template(path = "dashboard/stats/page.html")]
struct StatsPage<'a> {
    page: &'a WorkspaceMember,
    /// `None` for the whole workspace.
    link: Option<&'a LinkView>,
    qr: Option<Qr>,
    /// Of this page, and of its file.
    path: String,
    csv_url: String,
    period: &'a Period,
    headlines: [Headline; 3],
    chart: Chart,
    variants: Vec<Side>,
    cards: Vec<Card>,
}

impl StatsPage<'_> {
    fn range_url(&self, range: &str) -> String {
        let zone = self.page.form.given("tz").map(|zone| ("tz", zone));
        format!("{}{}", self.path, query([("range", range)].into_iter().chain(zone)))
    }

    fn has_clicks(&self) -> bool {
        self.headlines[0].now > 0
    }
}

struct Headline {
    label: &'static str,
    now: u64,
    before: u64,
}

impl Headline {
    /// In whole percent; `None` if there was nothing to compare with.
    fn change(&self) -> Option<i64> {
        (self.before > 0).then(|| ((self.now as f64 / self.before as f64 - 1.0) * 100.0).round() as i64)
    }
}

fn zone_of(page: &WorkspaceMember) -> Option<String> {
    page.form.given("tz").map(str::to_owned).or_else(|| page.session.account.time_zone.clone())
}

/// Dates win over a range. Up to three days go by the hour.
fn period(page: &WorkspaceMember) -> Result<Period, Error> {
    let given = |name| page.form.given(name).map(str::to_owned);
    let mut period = Period::parse(
        &PeriodInput { from: given("from"), to: given("to"), tz: zone_of(page), ..PeriodInput::default() },
        page.state.clock.now(),
    )?;
    if let Some((.., days)) = RANGES.iter().find(|(range, ..)| *range == range_of(page)) {
        period.from = period.to.saturating_sub((days - 1).days());
    }
    if period.days() <= 3 {
        period.interval = Interval::Hour;
    }
    Ok(period)
}

/// Empty for dates of the viewer's own.
fn range_of(page: &WorkspaceMember) -> &str {
    if page.form.uses(&["from", "to"]) { "" } else { page.form.given("range").unwrap_or(USUAL_RANGE) }
}

fn subject(link: Option<&LinkView>) -> Subject {
    link.map_or(Subject::Workspace, |view| Subject::Link(view.link.details.position))
}

async fn top_links(
    page: &WorkspaceMember,
    link: Option<&LinkView>,
    period: &Period,
) -> Result<Vec<(LinkView, u64)>, Error> {
    if link.is_some() {
        return Ok(Vec::new());
    }
    let top = page.state.stats.top_links(page.workspace.id, period, &page.state.links.search).await?;
    Ok(top.into_iter().map(|(link, clicks)| (LinkView::new(link, page), clicks)).collect())
}

async fn render(mut page: WorkspaceMember, link: Option<&LinkView>) -> Answer {
    let period = match period(&page) {
        Ok(period) => period,
        Err(error) => {
            page.refuse(error);
            // The page's links must not pass on a zone that is refused.
            page.form.pairs.retain(|(name, value)| name != "tz" || parse_zone(value).is_ok());
            Period::parse(
                &PeriodInput { tz: zone_of(&page), ..PeriodInput::default() },
                page.state.clock.now(),
            )?
        }
    };
    let stats = &page.state.stats;
    let previous = period.previous();
    let (report, before, top) = tokio::try_join!(
        stats.report(page.workspace.id, subject(link), &period),
        stats.report(page.workspace.id, subject(link), &previous),
        top_links(&page, link, &period),
    )?;
    let query = page.form.query(&["range", "from", "to", "tz"]);
    let top = top.into_iter().map(|(view, clicks)| Row {
        name: view.label,
        path: Some(view.path + &query),
        clicks,
        ..Row::default()
    });
    let top = link.is_none().then(|| Card::new("Top links", report.clicks, top));
    let path = link.map_or_else(|| page.path("/stats"), |view| view.path.clone());
    let range = range_of(&page).to_owned();
    page.form.set("range", range);
    page.form.preset("from", period.from);
    page.form.preset("to", period.to);
    let content = StatsPage {
        page: &page,
        link,
        qr: link.and_then(|view| Qr::of(&view.short_url)),
        csv_url: format!("{path}/csv{query}"),
        path,
        period: &period,
        headlines: [
            Headline { label: "Clicks", now: report.clicks, before: before.clicks },
            Headline { label: "Visitors", now: report.visitors, before: before.visitors },
            Headline { label: "Bots", now: report.bot_clicks, before: before.bot_clicks },
        ],
        chart: Chart::new(&report.series, &period),
        variants: link
            .map(|view| sides(&view.link.settings().variants, &report.lists.variants))
            .unwrap_or_default(),
        cards: top
            .into_iter()
            .chain(lists(&report).map(|(title, counts)| Card::of_list(title, counts)))
            .collect(),
    };
    page.show(link.map_or("Stats", |view| &view.label), &content)
}

/// One table for everything, so that it is one file: a row is a section, a name and a count.
async fn download_csv(page: &WorkspaceMember, link: Option<&LinkView>) -> Answer {
    let period = period(page)?;
    let report = page.state.stats.report(page.workspace.id, subject(link), &period).await?;
    let totals =
        [("clicks", report.clicks), ("visitors", report.visitors), ("bot_clicks", report.bot_clicks)];
    let mut rows: Vec<_> =
        totals.into_iter().map(|(name, count)| ("totals".to_owned(), name.to_owned(), count)).collect();
    let format = if period.interval == Interval::Hour { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d" };
    for point in &report.series {
        rows.push((
            "series".to_owned(),
            period.zone.to_datetime(point.start).strftime(format).to_string(),
            point.clicks,
        ));
    }
    for (title, Counts(counts)) in lists(&report).into_iter().chain([("Variants", &report.lists.variants)]) {
        rows.extend(counts.iter().map(|(name, clicks)| (title.to_lowercase(), name.clone(), *clicks)));
    }
    rows.extend(
        top_links(page, link, &period)
            .await?
            .into_iter()
            .map(|(view, clicks)| ("links".to_owned(), view.short_url, clicks)),
    );

    let mut file = spreadsheet::Writer::with_header(["section", "name", "count"])?;
    rows.into_iter().try_for_each(|(section, name, count)| file.row([section, name, count.to_string()]))?;
    let response = HttpResponse::Ok().content_type(files::CSV).body(file.into_bytes()?);
    let name = link.map_or(page.workspace.name.as_str(), |view| view.link.key.code.as_str());
    Ok(files::saved_as(response, &format!("stats-{name}-{}-{}.csv", period.from, period.to)))
}

pub(crate) async fn show_workspace(guest: PageRequest) -> Answer {
    render(guest.insider(Role::Viewer).await?, None).await
}

pub(crate) async fn show_link(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Viewer).await?;
    let link = LinkView::new(page.link().await?, &page);
    render(page, Some(&link)).await
}

pub(crate) async fn download_workspace_csv(guest: PageRequest) -> Answer {
    download_csv(&guest.insider(Role::Viewer).await?, None).await
}

pub(crate) async fn download_link_csv(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Viewer).await?;
    download_csv(&page, Some(&LinkView::new(page.link().await?, &page))).await
}
