//! Clicks over time, as SVG. Places are percentages, so the drawing stretches and its text does not.

use askama::{Template, filters::HtmlSafe};
use jiff::Timestamp;

use crate::{
    stats::{Interval, Period, Point},
    web::dashboard::ui::text,
};

const GRID_LINES: u64 = 4;
/// Few enough for a phone.
const DATE_LABELS: usize = 4;

#[derive(Template)]
#[template(path = "dashboard/stats/chart.html")]
pub(crate) struct Chart {
    /// Up to the present.
    columns: Vec<Column>,
    grid: Vec<(f64, u64)>,
    dates: Vec<(f64, String)>,
}

impl HtmlSafe for Chart {}

struct Column {
    x: f64,
    y: f64,
    /// Of the strip that shows its number under the pointer.
    left: f64,
    right: f64,
    label: String,
    clicks: u64,
}

impl Chart {
    pub fn new(series: &[Point], period: &Period) -> Self {
        let step = grid_step(series.iter().map(|point| point.clicks).max().unwrap_or(0));
        let y = |clicks| 100.0 - text::percent(clicks, step * GRID_LINES);
        let last = series.len().saturating_sub(1).max(1);
        let x = |place: usize| text::percent(place as u64, last as u64);
        let (short, long) = match period.interval {
            Interval::Hour if period.days() == 1 => ("%H:%M", "%-d %b, %H:%M"),
            Interval::Hour => ("%a %H:%M", "%-d %b, %H:%M"),
            Interval::Day => ("%-d %b", "%a %-d %b %Y"),
        };
        let label = |point: &Point, format| period.zone.to_datetime(point.start).strftime(format).to_string();
        let column = |(place, point): (usize, &Point)| Column {
            left: (x(place) - x(1) / 2.0).max(0.0),
            right: (x(place) + x(1) / 2.0).min(100.0),
            x: x(place),
            y: y(point.clicks),
            label: label(point, long),
            clicks: point.clicks,
        };
        let mut labelled: Vec<_> = (0..DATE_LABELS).map(|n| n * last / (DATE_LABELS - 1)).collect();
        labelled.dedup();
        Self {
            columns: series
                .iter()
                .enumerate()
                .filter(|(_, point)| point.start <= Timestamp::now())
                .map(column)
                .collect(),
            grid: (0..=GRID_LINES).map(|line| (y(line * step), line * step)).collect(),
            dates: labelled
                .into_iter()
                .filter_map(|place| Some((x(place), label(series.get(place)?, short))))
                .collect(),
        }
    }

    fn line(&self) -> String {
        self.columns.iter().map(|column| format!("{:.2},{:.2} ", column.x, column.y)).collect()
    }

    fn end(&self) -> f64 {
        self.columns.last().map_or(0.0, |column| column.x)
    }
}

/// The smallest round number whose multiples reach the peak.
fn grid_step(peak: u64) -> u64 {
    let mut steps = (0..18).flat_map(|power| [1, 2, 3, 5].map(|digit| digit * 10_u64.pow(power)));
    steps.find(|step| step * GRID_LINES >= peak).unwrap_or(1)
}

/// As in `12k`, for the axis.
fn compact(number: &u64) -> String {
    match number {
        ..1000 => number.to_string(),
        1000..1_000_000 => format!("{}k", *number as f64 / 1e3),
        _ => format!("{}M", *number as f64 / 1e6),
    }
}

/// Keeps a label at either end inside the chart.
fn anchor(x: impl std::borrow::Borrow<f64>) -> &'static str {
    match *x.borrow() {
        ..25.0 => "start",
        75.0.. => "end",
        _ => "middle",
    }
}
