//! The stats pages of a workspace and of a link.

mod breakdown;
mod chart;
pub(super) mod download;
pub(super) mod page;
mod selection;
