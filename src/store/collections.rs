//! The list of every collection. Purge, backup and repair read it, so they cover whatever is added here.

use jiff::{SignedDuration, Timestamp};

use crate::model::{DomainId, WorkspaceId};

/// One collection, as a store addresses it. [`CollectionKind`] builds these.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collection {
    /// It has no white space and no braces.
    pub name: String,
    /// Whether writes are announced in the change feed, because nodes keep the records in memory.
    pub is_announced: bool,
    /// Whether an insert may return before it is on disk. The next synced write puts it there.
    pub is_unsynced: bool,
}

impl Collection {
    /// For a name that was read from a store or a backup. Writes are synced and not announced.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), is_announced: false, is_unsynced: false }
    }

    /// The same collection, for writes that other nodes need not hear of.
    pub fn unannounced(self) -> Self {
        Self { is_announced: false, ..self }
    }
}

/// Whose records a collection holds, and how a purge finds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The records belong to no workspace.
    Service,
    /// Each workspace has its own collection, `<name>:<workspace id>`.
    Workspace,
    /// Each custom domain has its own collection, `<name>:<domain id>`.
    Domain,
    /// All workspaces share the collection. A key is a workspace's id, or starts with that id and a slash.
    WorkspaceInKey,
    /// All domains share the collection. A key is a domain's id.
    DomainInKey,
    /// All workspaces share the collection, and a record's value names its workspace. A purge would have
    /// to read every record, so the feature that writes them also removes them.
    WorkspaceInValue,
}

/// What `waypost admin repair` rebuilds a collection from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rebuild {
    /// The records are the only copy.
    Never,
    FromTeams,
    FromWorkspaces,
    FromJobs,
    /// This is last, because a repair goes in this order and this source takes longest.
    FromLinks,
}

/// How long a collection's records are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// Until someone deletes the record, or its workspace or domain.
    UntilDeleted,
    /// Like `UntilDeleted`, but at most this long after the last use.
    AtMost(SignedDuration),
    /// A record stays when its workspace is purged.
    Forever,
}

impl Retention {
    /// Whether a record that was last used at `last_use` is too old to keep.
    pub fn is_over(self, last_use: Timestamp, now: Timestamp) -> bool {
        matches!(self, Self::AtMost(limit) if now.duration_since(last_use) >= limit)
    }
}

/// One row of the list.
#[derive(Debug, PartialEq, Eq)]
pub struct CollectionKind {
    pub name: &'static str,
    pub owner: Owner,
    pub rebuild: Rebuild,
    pub retention: Retention,
    pub is_in_backup: bool,
    is_announced: bool,
    is_unsynced: bool,
}

/// Defines a constant for each row, and [`ALL`] with the same rows.
macro_rules! collections {
    ($($(#[$doc:meta])* $constant:ident = $kind:expr;)+) => {
        $($(#[$doc])* pub const $constant: CollectionKind = $kind;)+

        pub const ALL: &[CollectionKind] = &[$($constant),+];
    };
}

collections! {
    /// Workspaces by id. A deleted workspace keeps its record, so that its links keep answering 404.
    WORKSPACES = kind("workspaces", Owner::WorkspaceInKey).kept(Retention::Forever).announced();
    /// Workspace ids by name. A name is never reused, so a workspace's own host never passes to another.
    WORKSPACE_NAMES = kind("workspace_names", Owner::WorkspaceInValue)
        .kept(Retention::Forever)
        .rebuilt(Rebuild::FromWorkspaces);
    /// Plans by name.
    PLANS = kind("plans", Owner::Service);
    /// API keys by their id.
    API_KEYS = kind("keys", Owner::Workspace);
    /// Claims on custom domains, by workspace id and host.
    CLAIMS = kind("claims", Owner::WorkspaceInKey).announced();
    /// The claim that each host serves, by host.
    ACTIVE_CLAIMS = kind("holders", Owner::WorkspaceInValue).announced();

    /// Blocked destination hosts, by host.
    BLOCKS = kind("blocks", Owner::Service).announced();
    /// Banned codes, by domain and lower-case code.
    BANS = kind("bans", Owner::Service);
    /// Abuse reports, by domain id and code.
    REPORTS = kind("reports", Owner::Service);

    /// An index of a workspace's links, newest first.
    LINK_LIST = kind("links", Owner::Workspace).rebuilt(Rebuild::FromLinks).unsynced().not_in_backup();
    /// An index of a workspace's plain links by URL, for `reuse`.
    PLAIN_LINKS = kind("plain_links", Owner::Workspace).rebuilt(Rebuild::FromLinks).unsynced().not_in_backup();
    /// The link that has reserved each `external_id`, and each URL that was sent with `reuse`.
    RESERVATIONS = kind("unique", Owner::Workspace).rebuilt(Rebuild::FromLinks).unsynced();

    /// The sums of each day, by date and link.
    DAILY_STATS = kind("stats", Owner::Workspace);
    /// Each link's clicks, by day and by month.
    TOP_LINKS = kind("top_links", Owner::Workspace);
    /// The day up to which each workspace's stats are compacted.
    STATS_COMPACTION = kind("stats_merged", Owner::WorkspaceInKey);

    /// A URL map's head and pages. Only the head is announced, since a page never changes.
    MAP = kind("map", Owner::Domain).announced();
    /// The paths that each domain's site answered with 404.
    MAP_MISSES = kind("map_misses", Owner::DomainInKey).kept(Retention::AtMost(SignedDuration::from_hours(30 * 24)));

    /// Accounts by id.
    ACCOUNTS = kind("accounts", Owner::Service);
    /// Account ids by lower-case e-mail address. It decides which of two racing sign-ups has an address.
    ACCOUNT_EMAILS = kind("account_emails", Owner::Service);
    /// Each workspace's members and invitations.
    TEAMS = kind("teams", Owner::WorkspaceInKey);
    /// An index of each account's workspaces, by account id and workspace id.
    MEMBERSHIPS = kind("memberships", Owner::WorkspaceInValue).rebuilt(Rebuild::FromTeams);
    /// One record, with the operators and their invitations.
    OPERATORS = kind("operators", Owner::Service);

    /// When each queue next has a job to run, by the workspace's id.
    JOB_QUEUES = kind("job_queues", Owner::WorkspaceInKey).rebuilt(Rebuild::FromJobs).not_in_backup();
    /// A workspace's queue of durable jobs. The id 0 has the jobs of the whole service.
    JOBS = kind("jobs", Owner::Workspace);
    /// The migration steps that have run, by name. A restore runs all of them again.
    MIGRATIONS = kind("migrations", Owner::Service).not_in_backup();

    /// Facts about this one store, such as an unfinished restore. An announced write to it makes every
    /// node invalidate all of its caches.
    STORE_STATE = kind("store", Owner::Service).announced().not_in_backup();
}

const fn kind(name: &'static str, owner: Owner) -> CollectionKind {
    CollectionKind {
        name,
        owner,
        rebuild: Rebuild::Never,
        retention: Retention::UntilDeleted,
        is_in_backup: true,
        is_announced: false,
        is_unsynced: false,
    }
}

/// The row of a stored collection, and the workspace id or domain id in its name.
/// `None` for a collection that only a later release knows.
pub fn identify(collection: &str) -> Option<(&'static CollectionKind, Option<i64>)> {
    let (name, owner_id) = match collection.split_once(':') {
        Some((name, id)) => (name, Some(id.parse().ok()?)),
        None => (collection, None),
    };
    Some((ALL.iter().find(|kind| kind.name == name)?, owner_id))
}

impl CollectionKind {
    /// The collection, for a kind that has only one.
    pub fn single(&self) -> Collection {
        debug_assert!(!matches!(self.owner, Owner::Workspace | Owner::Domain), "{}", self.name);
        self.with_name(self.name.to_owned())
    }

    pub fn of_workspace(&self, workspace: WorkspaceId) -> Collection {
        debug_assert_eq!(self.owner, Owner::Workspace, "{}", self.name);
        self.with_name(format!("{}:{workspace}", self.name))
    }

    pub fn of_domain(&self, domain: DomainId) -> Collection {
        debug_assert_eq!(self.owner, Owner::Domain, "{}", self.name);
        self.with_name(format!("{}:{}", self.name, domain.0))
    }

    fn with_name(&self, name: String) -> Collection {
        Collection { name, is_announced: self.is_announced, is_unsynced: self.is_unsynced }
    }

    const fn rebuilt(self, rebuild: Rebuild) -> Self {
        Self { rebuild, ..self }
    }

    const fn kept(self, retention: Retention) -> Self {
        Self { retention, ..self }
    }

    const fn not_in_backup(self) -> Self {
        Self { is_in_backup: false, ..self }
    }

    const fn announced(self) -> Self {
        Self { is_announced: true, ..self }
    }

    const fn unsynced(self) -> Self {
        Self { is_unsynced: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stored_name_leads_back_to_its_own_row() {
        for kind in ALL {
            let (collection, owner_id) = match kind.owner {
                Owner::Workspace => (kind.of_workspace(WorkspaceId(7)), Some(7)),
                Owner::Domain => (kind.of_domain(DomainId(8)), Some(8)),
                _ => (kind.single(), None),
            };
            assert_eq!(identify(&collection.name), Some((kind, owner_id)));
        }
        assert_eq!(identify("from_a_later_release:7"), None);
    }

    #[test]
    fn the_manual_describes_every_collection() {
        let manual = include_str!("../../docs/storage.md");
        for CollectionKind { name, .. } in ALL {
            assert!(
                manual.contains(&format!("`{name}`")) || manual.contains(&format!("`{name}:<")),
                "{name}"
            );
        }
    }
}
