//! Click statistics for each workspace and link.
//!
//! The worker threads put each click in the click buffer. One task adds those clicks to the daily records.
//! Each UTC day has one record for each link that was clicked, and one for the whole workspace.

mod batch_id;
mod buffer;
mod click;
mod compaction;
mod day;
mod period;
mod ranking;
mod report;
mod tables;
mod visitors;
mod writer;

use std::sync::Arc;

pub use buffer::{ClickBuffer, WorkerClickBuffer};
pub use click::{Click, Device, Quarter, System, UNKNOWN, UserAgentInfo};
pub use day::{Breakdown, Breakdowns};
pub use period::{Interval, Period, PeriodInput, parse_zone};
pub use report::{Point, Report};
pub use tables::Subject;
pub use visitors::VisitorHash;
pub use writer::StatsWriter;

use crate::store::RecordStore;

pub struct Stats {
    store: Arc<dyn RecordStore>,
}

impl Stats {
    pub fn new(store: Arc<dyn RecordStore>) -> Self {
        Self { store }
    }
}
