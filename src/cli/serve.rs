//! Runs the server and its background jobs, and stops them in the order that loses no click.

use std::{
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::Instant,
};

use super::{CommandResult, background::Background, map, open_store};
use crate::{
    clicks::{TotalsBuffer, TotalsWriter},
    config::Config,
    job_handler::ServiceJobs,
    service::Service,
    stats::{ClickBuffer, StatsWriter},
    store,
    support::clock::Clock,
    visits::GeoIp,
    web::{self, State},
};

// Both timeouts start at the stop signal. Sentry's queue adds two seconds, and Heroku kills a dyno after 30.
const REQUEST_DRAIN_TIMEOUT: Duration = Duration::from_secs(15);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(21);

const SIGXFSZ: i32 = 25;

pub(super) async fn serve(config: &Config) -> CommandResult {
    if config.on_dyno && config.store.sqlite_file().is_some() {
        log::warn!("DATABASE_URL names a file on a dyno's disk, which is wiped daily with every link on it");
    }
    let geoip = config.geoip_db.as_deref().map(GeoIp::open).transpose()?;
    // With no handler, a file that passes its size limit ends the process rather than fail the write.
    let _file_too_large = signal(SignalKind::from_raw(SIGXFSZ))?;
    let store = open_store(config).await?;
    // A store that takes no writes can still serve its links. Scheduling the migration tries this again.
    store.raise_format().await.unwrap_or_else(|error| error.report());
    let cache = store::open_cache(&config.store, &*store).await?;
    let (service, follower) = Service::start(config, store, cache, Clock::system()).await?;
    if let Some(catalog) = &config.catalog {
        map::sync_at_start(catalog, &service, &config.root(config.port)).await?;
    }
    let totals_buffer = Arc::new(TotalsBuffer::default());
    let totals_writer = TotalsWriter::new(service.store.clone(), Arc::clone(&totals_buffer));
    let click_buffer = Arc::new(ClickBuffer::default());
    let stats_writer = StatsWriter::new(Arc::clone(&service.stats), Arc::clone(&click_buffer));

    let state = State::new(config, service.clone(), totals_buffer, click_buffer, geoip);
    let signalled_at = Arc::new(OnceLock::new());
    let (server, address) =
        web::listen(config, state, stop_signal(Arc::clone(&signalled_at))?, REQUEST_DRAIN_TIMEOUT)?;
    let url = config.base_url.as_ref().map_or_else(|| web::local_url(address), ToString::to_string);
    offer_operator_link(config, &service, address.port()).await;
    let jobs = ServiceJobs::new(config, &service);
    let mut background = Background::start(&service, follower, totals_writer, stats_writer, jobs)?;
    log::info!(url = url.as_str(), listen:% = address, store = config.store.describe().as_str(); "Waypost is ready");

    let served = tokio::select! {
        served = server => served,
        cause = background.wait_for_failure() => return Err(cause.into()),
    };
    background.stop(*signalled_at.get_or_init(Instant::now) + SHUTDOWN_TIMEOUT).await?;
    served?;
    log::info!("Waypost has stopped");
    Ok(())
}

/// An error is only logged, because a store that takes no writes can still serve redirects.
async fn offer_operator_link(config: &Config, service: &Service, port: u16) {
    let accounts = &service.accounts;
    let Some(email) = &config.owner_email else {
        return;
    };
    if accounts.has_operator().await.is_ok_and(|has_one| !has_one) {
        match accounts.operator_link(email, &config.root(port)).await {
            Ok(link) => {
                log::warn!(link = link.as_str(); "there is no operator yet. Open this link to become one")
            }
            Err(cause) => log::warn!(cause:%; "the link for OWNER_EMAIL could not be made"),
        }
    }
}

/// actix's own handling would drop open requests on Ctrl-C. Repeated signals change nothing.
fn stop_signal(signalled_at: Arc<OnceLock<Instant>>) -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        signalled_at.get_or_init(Instant::now);
        log::info!("finishing the open requests");
    })
}
