//! Every test is in this one binary, since each further binary would add a slow run of the linker.

#[macro_use]
mod support;

mod backup;
mod browser;
mod cache;
mod clicks;
mod dashboard;
mod faults;
mod files;
mod http;
mod jobs;
mod links;
mod maps;
mod migrations;
mod operations;
mod process;
mod stats;
mod store;
mod telemetry;
mod tenants;
