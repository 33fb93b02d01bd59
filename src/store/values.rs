//! What crosses the store's interface beside links, and how values are spelled in a store.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::{Collection, StoreError, StoreResult, collections::STORE_STATE};
use crate::model::{Clicks, Code, Details, DomainId, Link, LinkId, LinkKey, Revision, is_default};

#[derive(Clone, Debug)]
pub struct LinkWrite {
    pub link: Link,
    /// What the key must hold; `None` for nothing.
    pub replacing: Option<Revision>,
}

impl LinkWrite {
    /// Nodes remember a miss for long on a custom domain only, so other new links need no notice.
    pub(super) fn change(&self) -> Option<Change> {
        (self.replacing.is_some() || self.link.details.host.is_some())
            .then(|| Change::Link(self.link.key.clone()))
    }
}

impl Collection {
    pub(super) fn change(&self, key: &str) -> Option<Change> {
        self.is_followed.then(|| Change::Record { collection: self.name.clone(), key: key.to_owned() })
    }
}

/// `None` is no record. Neither a key nor a value is empty or holds a NUL.
#[derive(Clone, Debug)]
pub struct Swap {
    pub key: String,
    pub expected: Option<String>,
    pub wanted: Option<String>,
}

/// The MD5 of a URL in hex, as ufus indexed it. Collisions are easy to make: compare the URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UrlDigest(String);

impl UrlDigest {
    pub fn of(url: &str) -> Self {
        Self(hex::encode(Md5::digest(url)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug)]
pub struct UrlIndexWrite {
    pub url: UrlDigest,
    pub code: Code,
    pub replacing: Option<Code>,
}

/// One link, as opposed to whichever link has its code later.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LinkRef {
    #[serde(flatten)]
    pub key: LinkKey,
    pub id: LinkId,
}

impl From<&Link> for LinkRef {
    fn from(link: &Link) -> Self {
        Self { key: link.key.clone(), id: link.id }
    }
}

/// A part of the store that takes a batch in one step, and may fail alone: a Cluster slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition(pub Option<u32>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClickBatch {
    /// Of all its links.
    pub partition: Partition,
    /// Random for each run of a server.
    pub writer: i64,
    /// Rises with each of the writer's batches.
    pub number: i64,
    pub counts: Vec<(LinkRef, Clicks)>,
}

impl ClickBatch {
    /// How long a store remembers a silent writer's last batch, and so how late a retry may be.
    pub(super) const MEMORY: Duration = Duration::from_secs(7 * 24 * 60 * 60);
}

/// An entry of the change feed: what other nodes must forget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Link(LinkKey),
    Record {
        collection: String,
        key: String,
    },
    /// Also how an entry reads that a newer release wrote.
    Everything,
}

impl Change {
    /// A restore changes everything, and tells only of its own record.
    pub fn invalidates_everything(&self) -> bool {
        matches!(self, Self::Record { collection, .. } if collection == STORE_STATE.name)
            || *self == Self::Everything
    }

    pub(super) fn parse(text: &str) -> Self {
        let known = || match text.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["link", domain, code] => Some(Self::Link(LinkKey {
                domain: DomainId(domain.parse().ok()?),
                code: Code::parse(code).ok()?,
            })),
            ["record", collection, key] => {
                Some(Self::Record { collection: collection.to_owned(), key: key.to_owned() })
            }
            _ => None,
        };
        known().unwrap_or(Self::Everything)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link(key) => write!(f, "link {} {}", key.domain.0, key.code),
            Self::Record { collection, key } => write!(f, "record {collection} {key}"),
            Self::Everything => f.write_str("everything"),
        }
    }
}

pub(super) fn damaged(key: &LinkKey, cause: &StoreError) -> StoreError {
    StoreError::new(format_args!("the link '{}' on domain {}: {cause}", key.code, key.domain.0))
}

pub(super) fn stored_code(text: &str) -> StoreResult<Code> {
    Code::parse(text).map_err(|_| StoreError::new("the index of shared links holds a damaged code"))
}

/// Times are stored as milliseconds since 1970.
pub(super) fn stored_time(millis: Option<i64>) -> StoreResult<Option<Timestamp>> {
    millis.map(Timestamp::from_millisecond).transpose().map_err(StoreError::new)
}

/// An anonymous link stores none, and so looks like one of ufus.
pub(super) fn details_text(details: &Details) -> StoreResult<Option<String>> {
    Ok((!is_default(details)).then(|| serde_json::to_string(details)).transpose()?)
}

pub(super) fn stored_details(text: Option<&str>) -> StoreResult<Details> {
    Ok(text.map(serde_json::from_str).transpose()?.unwrap_or_default())
}
