//! The pages under `/app`.
//!
//! The type of a handler's parameter says who may call it: see [`access`]. The modules here limit what
//! is visible outside the dashboard, so `pub` on an item reaches no further than its module does.

pub(super) mod access;
mod auth;
mod links;
mod operator;
mod report;
mod routes;
mod shell;
mod stats;
pub(super) mod ui;
mod workspace;

pub use routes::ROUTES;
pub(super) use routes::routes;
