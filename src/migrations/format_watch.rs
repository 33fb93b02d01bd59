use std::{convert::Infallible, future::pending, time::Duration};

use crate::store::{FORMAT, Store};

const INTERVAL: Duration = Duration::from_secs(1);

/// Watches the store's format. Once a newer release has raised it, this process only reads and counts clicks,
/// because its writes could damage data in the newer format.
pub async fn stop_writes_on_newer_format(store: &dyn Store) -> Infallible {
    wait_for_newer_format(store).await;
    store.stop_writes();
    log::error!("a newer Waypost has upgraded the store, so this node has stopped writing. Replace it");
    pending().await
}

pub async fn wait_for_newer_format(store: &dyn Store) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        // The feed follower reports an unreachable store.
        if store.format().await.is_ok_and(|format| format > FORMAT) {
            return;
        }
    }
}
