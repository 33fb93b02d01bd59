use bytes::Bytes;
use jiff::Timestamp;

use crate::{
    error::Error,
    model::{Destination, Link},
    store::ClickTarget,
};

/// What a visit needs of a link, ready in memory.
#[derive(Debug)]
pub struct HeldLink {
    pub target: ClickTarget,
    pub expires_at: Option<Timestamp>,
    location: Option<Bytes>,
}

impl HeldLink {
    /// Where a visitor goes now, in ASCII.
    pub fn location(&self) -> Result<&Bytes, Error> {
        if self.expires_at.is_some_and(|end| end <= Timestamp::now()) {
            return Err(Error::Expired);
        }
        self.location.as_ref().ok_or(Error::Unopenable)
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.target.key.code.as_str().len() + self.location.as_ref().map_or(0, Bytes::len)
    }
}

impl From<Link> for HeldLink {
    fn from(link: Link) -> Self {
        Self {
            location: Destination::location_of(&link.url).map(|text| Bytes::copy_from_slice(text.as_bytes())),
            target: ClickTarget { key: link.key, id: link.id },
            expires_at: link.expires_at,
        }
    }
}
