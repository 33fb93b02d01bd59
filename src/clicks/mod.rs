//! Clicks are tallied in memory by the workers, and written out in batches by one task.

mod tally;
mod writer;

pub use tally::{Tally, WorkerTally};
pub use writer::{ClickWriter, UnwrittenClicks};
