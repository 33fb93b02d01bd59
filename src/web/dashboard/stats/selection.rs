//! Which stats a request asks for: the period, and one link or the whole workspace.

use jiff::ToSpan;

use crate::{
    error::Error,
    stats::{Interval, Period, PeriodInput, Subject},
    web::dashboard::{access::WorkspaceRequest, links::view::LinkView},
};

/// A period that ends today, which the user can pick with one click.
pub struct Range {
    /// The value of the query parameter `range`.
    pub key: &'static str,
    pub label: &'static str,
    days: i32,
}

pub const RANGES: &[Range] = &[
    Range { key: "today", label: "Today", days: 1 },
    Range { key: "7d", label: "7 days", days: 7 },
    Range { key: "30d", label: "30 days", days: 30 },
    Range { key: "90d", label: "90 days", days: 90 },
    Range { key: "12m", label: "12 months", days: 365 },
];
const DEFAULT_RANGE: &str = "30d";

/// The key of the selected range. It is empty if the query has dates, which take precedence.
pub fn range_key(request: &WorkspaceRequest) -> &str {
    let form = &request.form;
    if form.has_value_or_problem(&["from", "to"]) { "" } else { form.given("range").unwrap_or(DEFAULT_RANGE) }
}

/// The period that the query selects. A period of up to three days has one point for each hour.
pub fn period(request: &WorkspaceRequest) -> Result<Period, Error> {
    let value = |name| request.form.given(name).map(str::to_owned);
    let input = PeriodInput {
        from: value("from"),
        to: value("to"),
        tz: time_zone(request),
        ..PeriodInput::default()
    };
    let mut period = Period::parse(&input, request.state.clock.now())?;
    if let Some(range) = RANGES.iter().find(|range| range.key == range_key(request)) {
        period.from = period.to.saturating_sub((range.days - 1).days());
    }
    if period.days() <= 3 {
        period.interval = Interval::Hour;
    }
    Ok(period)
}

/// The period to display when the query's dates are invalid.
pub fn default_period(request: &WorkspaceRequest) -> Result<Period, Error> {
    Period::parse(
        &PeriodInput { tz: time_zone(request), ..PeriodInput::default() },
        request.state.clock.now(),
    )
}

fn time_zone(request: &WorkspaceRequest) -> Option<String> {
    request.form.given("tz").map(str::to_owned).or_else(|| request.session.account.time_zone.clone())
}

pub fn subject(link: Option<&LinkView>) -> Subject {
    link.map_or(Subject::Workspace, |view| Subject::Link(view.link.details.position))
}

/// The workspace's most clicked links with their clicks. The stats of a single link have no such list.
pub async fn top_links(
    request: &WorkspaceRequest,
    link: Option<&LinkView>,
    period: &Period,
) -> Result<Vec<(LinkView, u64)>, Error> {
    if link.is_some() {
        return Ok(Vec::new());
    }
    let top_links =
        request.state.stats.top_links(request.workspace.id, period, &request.state.links.search).await?;
    Ok(top_links.into_iter().map(|(link, clicks)| (LinkView::new(link, request), clicks)).collect())
}
