use jiff::Timestamp;

use super::Code;

/// A domain is known by an id, because its name can pass to another tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DomainId(pub i64);

impl DomainId {
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorkspaceId(pub i64);

/// Tells a link from an earlier or later one with the same code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub i64);

impl LinkId {
    /// ufus stored no id, so all of its links have this one.
    pub const UFUS: Self = Self(0);

    pub fn random() -> Self {
        Self(rand::random_range(1..=i64::MAX))
    }
}

/// Where a link lives. Each domain has its own codes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkKey {
    pub domain: DomainId,
    pub code: Code,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub key: LinkKey,
    pub id: LinkId,
    /// `None` for an anonymous link.
    pub workspace: Option<WorkspaceId>,
    /// The destination as it was given. Text, since ufus accepted URLs that we would not.
    pub url: String,
    /// `None` for a link that ufus wrote.
    pub created_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub clicks: u64,
}

impl Link {
    /// Whether everyone who shortens `url` with no options may be given this link.
    pub fn is_shareable_for(&self, url: &str) -> bool {
        self.url == url && self.workspace.is_none() && self.expires_at.is_none()
    }
}
