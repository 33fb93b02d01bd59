//! One click, as it waits in memory to be added to the sums.

use std::sync::Arc;

use jiff::{Timestamp, civil::Date, tz::Offset};

use super::VisitorHash;
use crate::model::{Country, Os};

pub const UNKNOWN: &str = "unknown";

/// The texts are behind thin pointers, since hundreds of thousands of these wait at a time.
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
    /// Whether it came through our QR code.
    pub is_qr_scan: bool,
    pub variant: Option<Box<String>>,
}

impl Click {
    /// Roughly. A referrer that entries share is counted for each.
    pub(super) fn bytes(&self) -> usize {
        let texts = self.referrer.as_deref().into_iter().chain(self.variant.as_deref());
        size_of::<Self>() + texts.map(String::len).sum::<usize>()
    }
}

/// A quarter of an hour, counted from 1970. Every zone's days and hours begin on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quarter(u32);

impl Quarter {
    const SECONDS: i64 = 15 * 60;
    const IN_A_DAY: u32 = 96;

    pub fn of(time: Timestamp) -> Self {
        Self((time.as_second() / Self::SECONDS) as u32)
    }

    /// Tells UTC days apart more cheaply than [`Self::date`].
    pub(super) fn day_number(self) -> u32 {
        self.0 / Self::IN_A_DAY
    }

    pub(super) fn date(self) -> Date {
        utc_date(Timestamp::from_second(i64::from(self.0) * Self::SECONDS).unwrap_or_default())
    }

    pub(super) fn place_in_day(self) -> u8 {
        (self.0 % Self::IN_A_DAY) as u8
    }

    /// Undoes [`Self::date`] and [`Self::place_in_day`].
    pub(super) fn start(date: Date, place: u8) -> Option<Timestamp> {
        let midnight = Offset::UTC.to_timestamp(date.into()).ok()?;
        Timestamp::from_second(midnight.as_second() + i64::from(place) * Self::SECONDS).ok()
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

    /// As a link's rules name it.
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
