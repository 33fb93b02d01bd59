//! The commands that move everything out of a store, and into one.

use std::path::Path;

use super::{
    CommandResult,
    files::{Output, input},
    open_store, print, progress,
};
use crate::{
    backup::{self, Backup, Contents},
    config::Config,
    store,
};

pub(super) async fn back_up(path: &Path, config: &Config) -> CommandResult {
    // Opening would make one, and an empty backup would replace a good one.
    if let Some(file) = config.store.file().filter(|file| !file.exists()) {
        return Err(format!("there is no store at {}. Check DATA_DIR", file.display()).into());
    }
    let store = open_store(config).await?;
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
    let contents =
        backup.restore(&*store::open_for_restore(&config.store).await?, |count| bar.inc(count)).await?;
    bar.finish_and_clear();
    print(&contents)
}
