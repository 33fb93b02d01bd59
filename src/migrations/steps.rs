//! The data steps that lead from format 1 to format 2.
//!
//! To add a step, append it to [`STEPS`]. It works on the store interface, so it serves every store and every
//! restored backup. It runs while nodes serve requests, and it must be safe to run again.

use futures_util::future::LocalBoxFuture;

use crate::{error::Error, maintenance, service::Service, store::Repair};

pub(super) struct Step {
    /// The key under which the store notes that the step is done. It never changes.
    pub name: &'static str,
    pub run: fn(&Service) -> LocalBoxFuture<'_, Result<(), Error>>,
}

pub(super) const STEPS: &[Step] = &[
    // Format 1 had no jobs. Its nodes looked for deleted workspaces every hour.
    Step { name: "queue_purges", run: |service| Box::pin(maintenance::queue_missing_purges(service)) },
    // In format 1, racing edits could lose an index entry, and a failed write left one that counted toward the quota.
    Step {
        name: "rebuild_indexes",
        run: |service| {
            Box::pin(async { maintenance::rebuild_indexes(service, &mut Repair::default()).await })
        },
    },
];
