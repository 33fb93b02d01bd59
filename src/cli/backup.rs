//! `waypost backup` and `waypost restore`.

use std::path::Path;

use super::{
    CommandResult,
    files::{Output, input},
    migrate::migrate,
    open_existing_store, print, progress, with_cause,
};
use crate::{
    backup::{self, Backup, Contents},
    config::Config,
    store,
};

pub(super) async fn back_up(path: &Path, config: &Config) -> CommandResult {
    let store = open_existing_store(config).await?;
    let mut file = Output::create(path)?;
    let count = progress::counter("links and records");
    let mut write = |part: &[u8], so_far: Contents| {
        count.set_position(so_far.links + so_far.records);
        file.write(part)
    };
    let contents = backup::back_up(&*store, &mut write).await?;
    file.finish()?;
    count.finish_and_clear();
    if path == "-" { Ok(()) } else { print(&contents) }
}

pub(super) async fn restore(path: &Path, config: &Config) -> CommandResult {
    let backup = Backup::check(input(path)?)?;
    let bar = progress::bar(backup.contents.links + backup.contents.records, "links and records");
    let store = store::open_for_restore(&config.store).await?;
    let contents = backup.restore(&*store, |count| bar.inc(count)).await?;
    bar.finish_and_clear();
    migrate(config, store).await.map_err(|cause| {
        format!(
            "the data is restored, but its migration failed. Run `waypost migrate` to finish: {}",
            with_cause(cause)
        )
    })?;
    print(&contents)
}
