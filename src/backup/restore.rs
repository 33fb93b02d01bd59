//! Filling a store from a backup.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Seek},
};

use sha2::{Digest, Sha256};

use super::{BackupError, Contents, Line, Walk};
use crate::{
    links,
    model::Link,
    store::{
        Collection, FORMAT, LinkRef, LinkWrite, Store, StoreResult, Swap, Table, UrlDigest, UrlIndexWrite,
        collections::{STORE_STATE, WORKSPACES},
    },
};

/// Holds the backup's checksum from before the first write until after the last.
const RESTORING: &str = "restoring";
const LINES_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: usize = 2 << 20;
/// Above any record, so that a file of another kind is not read whole.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// A file that was read through, and found whole.
pub struct Backup {
    file: BufReader<File>,
    checksum: String,
    counter: u64,
    pub contents: Contents,
}

fn marker(store: &dyn Store) -> Table<'_, String> {
    // Servers that run meanwhile hear of it, and read everything anew.
    Table::new(store, STORE_STATE.single())
}

pub async fn is_half_restored(store: &dyn Store) -> StoreResult<bool> {
    Ok(marker(store).get(RESTORING).await?.is_some())
}

fn refusal(reason: impl std::fmt::Display) -> BackupError {
    BackupError::File(format!("the backup {reason}"))
}

impl Backup {
    pub fn check(file: File) -> Result<Self, BackupError> {
        let mut backup = Self {
            file: BufReader::new(file),
            checksum: String::new(),
            counter: 0,
            contents: Contents::default(),
        };
        backup.rewind()?;
        let mut checksum = Sha256::new();
        let mut text = Vec::new();
        for number in 1_u64.. {
            let line = backup.read_line(&mut text)?;
            let is_whole = text.ends_with(b"\n");
            match (number, line) {
                (1, Some(Line::WaypostBackup(format))) if format > FORMAT => {
                    return Err(refusal(format_args!("has format {format}, which needs a newer Waypost")));
                }
                (1, Some(Line::WaypostBackup(_))) => {}
                (1, _) => {
                    return Err(refusal(
                        "is empty, or not a file of `waypost backup`. If it is compressed, unpack it",
                    ));
                }
                _ if !is_whole => return Err(refusal(format_args!("is cut off in line {number}"))),
                (_, None) => return Err(refusal(format_args!("is damaged in line {number}"))),
                (_, Some(Line::Sha256(expected))) => {
                    backup.checksum = expected;
                    break;
                }
                (_, Some(Line::Counter(counter))) => backup.counter = counter,
                (_, Some(line)) => backup.contents.count(&line),
            }
            checksum.update(&text);
        }
        backup.read_line(&mut text)?;
        if hex::encode(checksum.finalize()) != backup.checksum || !text.is_empty() {
            return Err(refusal("is damaged: its checksum does not match"));
        }
        Ok(backup)
    }

    /// Every write is safe to repeat, so the same file goes on where it failed. `progress` is told how many
    /// more links and records are in.
    pub async fn restore(
        mut self,
        store: &dyn Store,
        progress: impl Fn(u64),
    ) -> Result<Contents, BackupError> {
        match marker(store).get(RESTORING).await? {
            None if is_in_use(store).await? => return Err(BackupError::StoreInUse),
            Some(other) if other != self.checksum => empty(store).await?,
            _ => {}
        }
        marker(store).update(RESTORING, |_| StoreResult::Ok(Some(self.checksum.clone()))).await?;
        // First, so that a server that runs meanwhile draws no code of the backup's.
        store.next_counter(self.counter.saturating_sub(store.counter().await?)).await?;

        self.rewind()?;
        let mut text = Vec::new();
        let mut batch = Batch::default();
        while let Some(line) = self.read_line(&mut text)? {
            if !batch.has_room_for(&line) {
                progress(std::mem::take(&mut batch).write(store).await?);
            }
            batch.add(line, text.len());
        }
        progress(batch.write(store).await?);
        marker(store).remove(RESTORING).await?;
        Ok(self.contents)
    }

    fn rewind(&mut self) -> Result<(), BackupError> {
        self.file.rewind().map_err(|error| refusal(format_args!("cannot be read: {error}")))
    }

    /// `None` at the end, and for a line that is none of ours.
    fn read_line(&mut self, text: &mut Vec<u8>) -> Result<Option<Line<'static>>, BackupError> {
        text.clear();
        let read = self.file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', text);
        read.map_err(|error| refusal(format_args!("cannot be read: {error}")))?;
        Ok(serde_json::from_slice(text).ok())
    }
}

/// Links, or records of one collection.
#[derive(Default)]
struct Batch {
    links: Vec<Link>,
    shares: Vec<UrlIndexWrite>,
    collection: String,
    records: Vec<Swap>,
    bytes: usize,
}

impl Batch {
    fn has_room_for(&self, line: &Line) -> bool {
        self.links.len() + self.records.len() < LINES_AT_ONCE
            && self.bytes < BYTES_AT_ONCE
            && !matches!(line, Line::Record(collection, ..) if *collection != self.collection)
    }

    fn add(&mut self, line: Line, bytes: usize) {
        self.bytes += bytes;
        match line {
            Line::Link(link) => self.links.push(link.into_owned()),
            Line::SharedLink(link) => {
                self.shares.push(UrlIndexWrite {
                    url: UrlDigest::of(&link.url),
                    code: link.key.code.clone(),
                    replacing: None,
                });
                self.links.push(link.into_owned());
            }
            Line::Record(collection, key, value) => {
                self.collection = collection.into_owned();
                self.records.push(Swap { key, expected: None, wanted: Some(value) });
            }
            Line::WaypostBackup(_) | Line::Counter(_) | Line::Sha256(_) => {}
        }
    }

    async fn write(mut self, store: &dyn Store) -> StoreResult<u64> {
        let count = (self.links.len() + self.records.len()) as u64;
        let writes: Vec<_> =
            self.links.iter().map(|link| LinkWrite { link: link.clone(), replacing: None }).collect();
        let mut written = store.put_links(&writes).await?.into_iter();
        // A walk may meet a link twice. The first counts.
        self.links.retain(|_| written.next() == Some(true));
        links::index_restored_links(store, &self.links).await?;

        // What a store had before, such as an operator's invitation, gives way.
        let holders = store.put_url_index(&self.shares).await?;
        let lost = self.shares.into_iter().zip(holders).filter(|(share, holder)| share.code != *holder);
        store
            .put_url_index(
                &lost
                    .map(|(share, holder)| UrlIndexWrite { replacing: Some(holder), ..share })
                    .collect::<Vec<_>>(),
            )
            .await?;
        let collection = Collection::named(&self.collection);
        while !self.records.is_empty() {
            let mut swapped = store.swap(&collection, &self.records).await?.into_iter();
            self.records.retain(|_| swapped.next() == Some(false));
            let keys: Vec<_> = self.records.iter().map(|swap| swap.key.clone()).collect();
            let found = store.records(&collection, &keys).await?;
            self.records.iter_mut().zip(found).for_each(|(swap, found)| swap.expected = found);
        }
        Ok(count)
    }
}

async fn is_in_use(store: &dyn Store) -> StoreResult<bool> {
    Ok(Walk::over(store).next().await?.is_some() || store.count(&WORKSPACES.single()).await? > 0)
}

/// Of what the restore of another backup left.
async fn empty(store: &dyn Store) -> StoreResult<()> {
    let mut walk = Walk::over(store);
    while let Some(links) = walk.next().await? {
        store.remove_links(&links.iter().map(LinkRef::from).collect::<Vec<_>>()).await?;
    }
    for name in store.collections().await?.iter().filter(|name| *name != STORE_STATE.name) {
        Table::<()>::new(store, Collection::named(name)).clear().await?;
    }
    Ok(())
}
