//! One click, as it waits in memory to be added to the daily records.

use std::sync::Arc;

use jiff::{Timestamp, civil::Date, tz::Offset};

use super::VisitorHash;
use crate::model::{Country, Os};

pub const UNKNOWN: &str = "unknown";

/// The strings are behind thin pointers to keep the struct small, because hundreds of thousands of clicks can
/// wait at a time.
#[derive(Clone, Debug)]
pub struct Click {
    /// The link's position in its workspace.
    pub link: u64,
    pub quarter: Quarter,
    pub is_bot: bool,
    pub visitor: VisitorHash,
    pub user_agent_info: UserAgentInfo,
    pub country: Option<Country>,
    pub referrer: Option<Arc<String>>,
    /// Whether the visitor scanned one of Waypost's QR codes.
    pub is_qr_scan: bool,
    pub variant: Option<Box<String>>,
}

impl Click {
    /// An estimate of the click's memory. A referrer that several clicks point to is counted for each of
    /// them.
    pub(super) fn bytes(&self) -> usize {
        let texts = self.referrer.as_deref().into_iter().chain(self.variant.as_deref());
        size_of::<Self>() + texts.map(String::len).sum::<usize>()
    }
}

/// A quarter of an hour, counted from 1970. In every time zone, days and hours begin at the start of a
/// quarter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quarter(u32);

impl Quarter {
    const SECONDS: i64 = 15 * 60;
    const PER_DAY: u32 = 96;

    pub fn of(time: Timestamp) -> Self {
        Self((time.as_second() / Self::SECONDS) as u32)
    }

    /// The UTC day, counted from 1970. It is cheaper to compute than [`Self::date`].
    pub(super) fn day_number(self) -> u32 {
        self.0 / Self::PER_DAY
    }

    pub(super) fn date(self) -> Date {
        utc_date(Timestamp::from_second(i64::from(self.0) * Self::SECONDS).unwrap_or_default())
    }

    pub(super) fn index_in_day(self) -> u8 {
        (self.0 % Self::PER_DAY) as u8
    }

    /// The start time of the quarter that has this [`Self::date`] and [`Self::index_in_day`].
    pub(super) fn start(date: Date, index_in_day: u8) -> Option<Timestamp> {
        let midnight = Offset::UTC.to_timestamp(date.into()).ok()?;
        Timestamp::from_second(midnight.as_second() + i64::from(index_in_day) * Self::SECONDS).ok()
    }
}

pub(super) fn utc_date(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UserAgentInfo {
    pub device: Device,
    pub system: System,
    pub browser: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Desktop,
    Mobile,
    Tablet,
    Other,
}

impl Device {
    pub fn name(self) -> &'static str {
        match self {
            Self::Desktop => "desktop",
            Self::Mobile => "mobile",
            Self::Tablet => "tablet",
            Self::Other => "other",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Ios,
    Android,
    Windows,
    Macos,
    Linux,
    ChromeOs,
    Unknown,
}

impl System {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ios => "iOS",
            Self::Android => "Android",
            Self::Windows => "Windows",
            Self::Macos => "macOS",
            Self::Linux => "Linux",
            Self::ChromeOs => "ChromeOS",
            Self::Unknown => UNKNOWN,
        }
    }

    /// The system as a link's rules name it, or `None` if no rule can match it.
    pub fn os(self) -> Option<Os> {
        match self {
            Self::Ios => Some(Os::Ios),
            Self::Android => Some(Os::Android),
            Self::Windows => Some(Os::Windows),
            Self::Macos => Some(Os::Macos),
            Self::Linux => Some(Os::Linux),
            Self::ChromeOs | Self::Unknown => None,
        }
    }
}
