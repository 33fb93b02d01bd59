//! The stats pages.

pub(crate) mod breakdown;
pub(crate) mod chart;
pub(crate) mod page;
