//! Builds the report for a period from the daily records.

use foldhash::HashMap;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Breakdowns, Period, Quarter, Stats, Subject,
    day::Day,
    period::dates,
    ranking::largest_first,
    tables::{day_key, month_key},
};
use crate::{
    error::Error,
    links::LinkSearch,
    model::{Link, WorkspaceId},
};

const MAX_TOP_LINKS: usize = 100;
/// How far down the ranking to look for links that have not been deleted.
const MAX_CANDIDATES: usize = 1000;
/// Few rankings are read at a time, because each may have hundreds of kilobytes.
const RANKINGS_PER_READ: usize = 8;

#[derive(Debug)]
pub struct Report {
    pub clicks: u64,
    pub visitors: u64,
    pub bot_clicks: u64,
    pub series: Vec<Point>,
    pub lists: Breakdowns,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Point {
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    pub clicks: u64,
}

impl Stats {
    pub async fn report(
        &self,
        workspace: WorkspaceId,
        subject: Subject,
        period: &Period,
    ) -> Result<Report, Error> {
        // A day in the viewer's time zone can overlap the UTC day before or after it.
        let utc_dates: Vec<_> =
            dates(period.from.saturating_sub(1.day()), period.to.saturating_add(1.day())).collect();
        let keys: Vec<_> = utc_dates.iter().map(|date| day_key(*date, subject)).collect();
        let found = self.days(workspace).get_many(&keys).await?;
        let mut days: Vec<(_, Day)> =
            utc_dates.into_iter().zip(found).filter_map(|(date, day)| Some((date, day?))).collect();

        let mut series: Vec<_> =
            period.point_starts().into_iter().map(|start| Point { start, clicks: 0 }).collect();
        let end = period.end();
        for (date, day) in &days {
            let by_quarter = day
                .quarters
                .iter()
                .filter_map(|(index, clicks)| Some((Quarter::start(*date, *index)?, *clicks)));
            // A compacted day has no quarters, so its clicks count for the viewer's day of the same date.
            let without_quarter =
                (period.start_of(*date), day.clicks.saturating_sub(day.quarters.values().sum()));
            for (time, clicks) in by_quarter.chain([without_quarter]).filter(|(time, _)| *time < end) {
                if let Some(index) = series.partition_point(|point| point.start <= time).checked_sub(1) {
                    series[index].clicks += clicks;
                }
            }
        }

        let (first, last) = period.utc_days();
        days.retain(|(date, _)| (first..=last).contains(date));
        Ok(Report {
            clicks: series.iter().map(|point| point.clicks).sum(),
            visitors: days.iter().map(|(_, day)| day.visitors().min(day.clicks)).sum(),
            bot_clicks: days.iter().map(|(_, day)| day.bots).sum(),
            series,
            lists: Breakdowns::sum(days.into_iter().map(|(_, day)| day.lists)),
        })
    }

    /// The most clicked links that still exist, with their clicks in the period.
    pub async fn top_links(
        &self,
        workspace: WorkspaceId,
        period: &Period,
        links: &LinkSearch,
    ) -> Result<Vec<(Link, u64)>, Error> {
        let (first, last) = period.utc_days();
        let key = |day: jiff::civil::Date| {
            let is_whole_month = first <= day.first_of_month() && day.last_of_month() <= last;
            if is_whole_month { month_key(day) } else { day.to_string() }
        };
        let mut keys: Vec<_> = dates(first, last).map(key).collect();
        keys.dedup();
        let mut sums = HashMap::<u64, u64>::default();
        for keys in keys.chunks(RANKINGS_PER_READ) {
            let rankings = self.rankings(workspace).get_many(keys).await?;
            for (position, clicks) in rankings.into_iter().flatten().flat_map(|ranking| ranking.links) {
                *sums.entry(position).or_default() += clicks;
            }
        }

        let mut top = Vec::new();
        for ranked in largest_first(sums).chunks(MAX_TOP_LINKS).take(MAX_CANDIDATES / MAX_TOP_LINKS) {
            let positions: Vec<_> = ranked.iter().map(|(position, _)| *position).collect();
            let clicks_by_position: HashMap<_, _> = ranked.iter().copied().collect();
            for link in links.at_positions(workspace, &positions).await? {
                if let Some(clicks) = clicks_by_position.get(&link.details.position) {
                    top.push((link, *clicks));
                }
            }
            if top.len() >= MAX_TOP_LINKS {
                break;
            }
        }
        top.truncate(MAX_TOP_LINKS);
        Ok(top)
    }
}
