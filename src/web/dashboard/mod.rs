//! The pages under `/app`.
//!
//! The type of a handler's parameter says who may call it: see [`access`]. Each `mod` declaration sets the
//! visibility, so a `pub` item is visible only where its module is.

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
