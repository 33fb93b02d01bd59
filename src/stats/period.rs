//! The days that a report covers, as its viewer sees them.

use jiff::{
    SignedDuration, Timestamp, ToSpan,
    civil::{Date, date},
    tz::TimeZone,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::click::utc_date;
use crate::error::Error;

const USUAL_DAYS: i32 = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Interval {
    Hour,
    #[default]
    Day,
}

impl Interval {
    /// So that a series has a few thousand points at most.
    fn longest_period(self) -> (i32, &'static str) {
        match self {
            Self::Hour => (92, "by the hour"),
            Self::Day => (3660, "by the day"),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PeriodInput {
    /// The first day. Default: 29 days before `to`.
    #[param(format = Date)]
    pub from: Option<String>,
    /// The last day. Default: today.
    #[param(format = Date)]
    pub to: Option<String>,
    /// An IANA time zone, such as `Europe/Zurich`. Default: UTC.
    pub tz: Option<String>,
    /// Of the series: up to 92 days by the hour, or 3,660 by the day.
    #[serde(default)]
    #[param(inline)]
    pub interval: Interval,
}

#[derive(Clone, Debug)]
pub struct Period {
    pub from: Date,
    /// Inclusive.
    pub to: Date,
    pub zone: TimeZone,
    pub interval: Interval,
    now: Timestamp,
}

pub fn parse_zone(name: &str) -> Result<TimeZone, Error> {
    // A `+` in a query, as in `Etc/GMT+5`, arrives as a space.
    let zone = TimeZone::get(&name.trim().replace(' ', "+")).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| Error::invalid("tz", "must be an IANA time zone, such as Europe/Zurich"))
}

fn parse_date(field: &str, text: Option<&str>) -> Result<Option<Date>, Error> {
    let parse = |text: &str| {
        let day = Date::strptime("%Y-%m-%d", text).ok();
        day.filter(|day| (date(1970, 1, 1)..date(9000, 1, 1)).contains(day))
            .ok_or_else(|| Error::invalid(field, "must be a date in 1970 or later, such as 2030-01-31"))
    };
    text.map(parse).transpose()
}

impl Period {
    pub fn parse(input: &PeriodInput, now: Timestamp) -> Result<Self, Error> {
        let zone = input.tz.as_deref().map_or(Ok(TimeZone::UTC), parse_zone)?;
        let to = parse_date("to", input.to.as_deref())?.unwrap_or_else(|| zone.to_datetime(now).date());
        let from = parse_date("from", input.from.as_deref())?
            .unwrap_or_else(|| to.saturating_sub((USUAL_DAYS - 1).days()));
        let period = Self { from, to, zone, interval: input.interval, now };
        let (longest, how) = input.interval.longest_period();
        match period.days() {
            ..1 => Err(Error::invalid("from", "must not be after the last day")),
            days if days > longest => Err(Error::invalid(
                "from",
                format_args!("the period is longer than the limit of {longest} days {how}"),
            )),
            _ => Ok(period),
        }
    }

    pub fn days(&self) -> i32 {
        (self.to - self.from).get_days() + 1
    }

    /// As many days, just before these.
    pub fn previous(&self) -> Self {
        let length = self.days().days();
        Self { from: self.from.saturating_sub(length), to: self.to.saturating_sub(length), ..self.clone() }
    }

    /// The first and last UTC day of whatever goes by those; the first is the later if there is none.
    /// Each counts for the viewer's day of the same date, but the present one counts for the viewer's
    /// today, or someone far from Greenwich would miss the latest referrers.
    pub(super) fn utc_days(&self) -> (Date, Date) {
        let today = self.zone.to_datetime(self.now).date();
        let utc_today = utc_date(self.now);
        let first_of = |day: Date| {
            if day <= today { day.min(utc_today) } else { day.max(utc_today.saturating_add(1.day())) }
        };
        (first_of(self.from), first_of(self.to.saturating_add(1.day())).saturating_sub(1.day()))
    }

    pub(super) fn start_of(&self, day: Date) -> Timestamp {
        self.zone.to_timestamp(day.into()).unwrap_or_default()
    }

    pub(super) fn end(&self) -> Timestamp {
        self.start_of(self.to.saturating_add(1.day()))
    }

    /// When each point of the series begins. A day with a clock change has 23 or 25 hours.
    pub(super) fn starts(&self) -> Vec<Timestamp> {
        let step = SignedDuration::from_hours(match self.interval {
            Interval::Hour => 1,
            Interval::Day => 48,
        });
        let points_of = |day: Date| {
            let end = self.start_of(day.saturating_add(1.day()));
            std::iter::successors(Some(self.start_of(day)), move |time| time.checked_add(step).ok())
                .take_while(move |time| *time < end)
        };
        dates(self.from, self.to).flat_map(points_of).collect()
    }
}

pub(super) fn dates(first: Date, last: Date) -> impl Iterator<Item = Date> {
    first.series(1.day()).take_while(move |day| *day <= last)
}
