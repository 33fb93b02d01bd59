//! What crosses the store's interface beside links.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use md5::{Digest, Md5};

use super::{StoreError, StoreResult};
use crate::model::{Code, DomainId, LinkId, LinkKey};

/// The MD5 of a URL in hex, as ufus indexed it. Collisions are easy to make: compare the URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UrlDigest(String);

impl UrlDigest {
    pub fn of(url: &str) -> Self {
        Self(hex::encode(Md5::digest(url)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// One link, as opposed to whichever link has its code later.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClickTarget {
    pub key: LinkKey,
    pub id: LinkId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClickBatch {
    /// Random for each run of a server.
    pub writer: i64,
    /// Rises with each of the writer's batches.
    pub number: i64,
    pub counts: Vec<(ClickTarget, u64)>,
}

impl ClickBatch {
    /// How long a store remembers a silent writer's last batch, and so how late a retry may be.
    pub(super) const MEMORY: Duration = Duration::from_secs(7 * 24 * 60 * 60);
}

/// An entry of the change feed: what other nodes must forget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Link(LinkKey),
    /// Also how an entry reads that a newer release wrote.
    Everything,
}

impl Change {
    pub(super) fn parse(text: &str) -> Self {
        let link = || {
            let (domain, code) = text.strip_prefix("link ")?.split_once(' ')?;
            Some(LinkKey { domain: DomainId(domain.parse().ok()?), code: Code::parse(code).ok()? })
        };
        link().map_or(Self::Everything, Self::Link)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link(key) => write!(f, "link {} {}", key.domain.0, key.code),
            Self::Everything => f.write_str("everything"),
        }
    }
}

pub(super) fn stored_code(text: &str) -> StoreResult<Code> {
    Code::parse(text).map_err(|_| StoreError::new("the index of shared links holds a damaged code"))
}

/// Times are stored as milliseconds since 1970.
pub(super) fn stored_time(millis: Option<i64>) -> StoreResult<Option<Timestamp>> {
    millis.map(Timestamp::from_millisecond).transpose().map_err(StoreError::new)
}
