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
    /// `None` for an empty store, which may mean that a setting is mistyped.
    previous_format: Option<i64>,
    format: i64,
    /// The steps that had not run before.
    steps: Vec<&'static str>,
}

pub(super) async fn migrate(config: &Config, store: Arc<dyn Store>) -> Result<Migrated, Box<dyn Error>> {
    let is_empty = store.counter().await? == 0 && store.collections().await?.is_empty();
    let previous_format = Some(store.format().await?).filter(|_| !is_empty);
    let (service, _) = Service::start(config, store, None, Clock::system()).await?;
    let steps = migrations::run_to_end(&service, &ServiceJobs::new(config, &service).runner()).await?;
    Ok(Migrated { previous_format, format: FORMAT, steps })
}
