//! Everything in a store, as a file that any store reads: a JSON value on each line, and a checksum on the last.
//!
//! A workspace's indexes of its links are left out and built again. So they fit the links, although a
//! running server changes both while they are read.

mod restore;

use std::{borrow::Cow, collections::HashMap};

pub use restore::{Backup, is_half_restored};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    maps,
    model::{DomainId, Link},
    store::{Collection, FORMAT, Store, StoreError, StoreResult, UrlDigest, collections, prefix_end},
};

/// Some records are large.
const RECORDS_AT_ONCE: u16 = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<'a> {
    /// With the store's format.
    WaypostBackup(i64),
    Link(Cow<'a, Link>),
    /// The one that everyone gets who shortens its URL.
    SharedLink(Cow<'a, Link>),
    /// A collection, a key and a value.
    Record(Cow<'a, str>, String, String),
    /// It is read after the links, so it is past all of them.
    Counter(u64),
    /// Of all lines before it.
    Sha256(String),
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Contents {
    /// Deleted ones too, which keep their codes taken.
    pub links: u64,
    pub records: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("the store failed: {0}")]
    Store(#[from] StoreError),
    #[error("{0}")]
    File(String),
    #[error("the store has links or workspaces already. Restore to an empty one")]
    StoreInUse,
}

/// Takes a part of the file, and what the file holds with it.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8], Contents) -> Result<(), String>;

struct Writer<'a> {
    sink: Sink<'a>,
    checksum: Sha256,
    contents: Contents,
}

impl Writer<'_> {
    fn write<'a>(&mut self, lines: impl IntoIterator<Item = Line<'a>>) -> Result<(), BackupError> {
        let mut part = Vec::new();
        for line in lines {
            self.contents.count(&line);
            serde_json::to_writer(&mut part, &line).map_err(StoreError::from)?;
            part.push(b'\n');
        }
        self.checksum.update(&part);
        (self.sink)(&part, self.contents).map_err(BackupError::File)
    }

    fn records(&mut self, collection: &str, records: Vec<(String, String)>) -> Result<(), BackupError> {
        self.write(records.into_iter().map(|(key, value)| Line::Record(collection.into(), key, value)))
    }
}

impl Contents {
    fn count(&mut self, line: &Line) {
        self.links += u64::from(matches!(line, Line::Link(_) | Line::SharedLink(_)));
        self.records += u64::from(matches!(line, Line::Record(..)));
    }
}

/// Every link of a store, some at a time.
struct Walk<'a> {
    store: &'a dyn Store,
    cursor: Option<String>,
}

impl<'a> Walk<'a> {
    fn over(store: &'a dyn Store) -> Self {
        Self { store, cursor: Some(String::new()) }
    }

    /// At least one link, or `None` at the end.
    async fn next(&mut self) -> StoreResult<Option<Vec<Link>>> {
        let mut links = Vec::new();
        while let Some(at) = self.cursor.take_if(|_| links.is_empty()) {
            (links, self.cursor) = self.store.scan_links(&at).await?;
        }
        Ok(Some(links).filter(|links| !links.is_empty()))
    }
}

/// Links come before records, so whatever a link in the file belongs to is in it too.
pub async fn back_up(store: &dyn Store, sink: Sink<'_>) -> Result<Contents, BackupError> {
    let mut file = Writer { sink, checksum: Sha256::new(), contents: Contents::default() };
    file.write([Line::WaypostBackup(FORMAT)])?;
    let mut walk = Walk::over(store);
    while let Some(links) = walk.next().await? {
        file.write(link_lines(store, &links).await?)?;
    }
    for name in store.collections().await? {
        if collections::identify(&name).is_some_and(|(kind, _)| !kind.is_in_backup) {
            continue;
        }
        if let Some(mut copy) = maps::MapBackup::of(&name) {
            while let Some(records) = copy.next(store).await? {
                file.records(&name, records)?;
            }
            continue;
        }
        let collection = Collection::named(&name);
        let mut after = Some(String::new());
        while let Some(key) = after {
            let records = store.scan(&collection, &key, &prefix_end(""), RECORDS_AT_ONCE).await?;
            after = records.last().map(|(key, _)| key.clone());
            file.records(&name, records)?;
        }
    }
    file.write([Line::Counter(store.counter().await?)])?;
    file.write([Line::Sha256(hex::encode(file.checksum.clone().finalize()))])?;
    Ok(file.contents)
}

async fn link_lines<'a>(store: &dyn Store, links: &'a [Link]) -> StoreResult<impl Iterator<Item = Line<'a>>> {
    let may_be_shared = |link: &&Link| link.workspace.is_none() && link.key.domain == DomainId::ROOT;
    let urls: Vec<_> = links.iter().filter(may_be_shared).map(|link| UrlDigest::of(&link.url)).collect();
    let codes = store.codes_for_urls(&urls).await?;
    let shared: HashMap<_, _> = links.iter().filter(may_be_shared).map(|link| &link.key).zip(codes).collect();
    Ok(links.iter().map(move |link| match shared.get(&link.key) {
        Some(Some(code)) if *code == link.key.code => Line::SharedLink(Cow::Borrowed(link)),
        _ => Line::Link(Cow::Borrowed(link)),
    }))
}
