//! `waypost migrate`, which upgrades a store without starting a server.

use std::{error::Error, sync::Arc};

use serde::Serialize;

use crate::{
    config::Config,
    job_handler::ServiceJobs,
    migrations,
    service::Service,
    store::{FORMAT, Store},
    support::clock::Clock,
};

#[derive(Serialize)]
pub(super) struct Migrated {
    previous_format: i64,
    format: i64,
    /// The steps that had not run before.
    steps: Vec<&'static str>,
}

pub(super) async fn migrate(config: &Config, store: Arc<dyn Store>) -> Result<Migrated, Box<dyn Error>> {
    let previous_format = store.format().await?;
    let (service, _) = Service::start(config, store, None, Clock::system()).await?;
    let steps = migrations::run_to_end(&service, &ServiceJobs::new(config, &service).runner()).await?;
    Ok(Migrated { previous_format, format: FORMAT, steps })
}
