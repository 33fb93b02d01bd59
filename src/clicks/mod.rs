//! Clicks are tallied in memory by the workers, and written out in batches by one task.

mod buffer;
mod writer;

pub use buffer::{TotalsBuffer, WorkerTotalsBuffer};
pub use writer::{TotalsWriter, UnwrittenClicks};
