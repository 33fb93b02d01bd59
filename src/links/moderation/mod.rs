//! The operator's tools against abuse: finding any link, reports and bans.

pub(super) mod bans;
pub(super) mod reports;
pub(super) mod search;
