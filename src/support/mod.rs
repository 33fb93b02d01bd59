//! Helpers that several features use. None of them depends on a feature.

pub mod bulk;
pub mod clock;
pub mod json;
pub mod mail;
pub mod outbound;
pub mod password;
pub mod plural;
pub mod rate_limit;
pub mod spreadsheet;
