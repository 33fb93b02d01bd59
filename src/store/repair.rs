use std::collections::BTreeMap;

use serde::Serialize;

use super::Collection;

/// What a repair has changed so far, or in a dry run what it would change.
#[derive(Debug, Default, Serialize)]
pub struct Repair {
    pub dry_run: bool,
    /// By stored name. A collection that needed nothing is left out.
    pub collections: BTreeMap<String, CollectionRepair>,
    pub counter_raised_by: u64,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct CollectionRepair {
    pub added: u64,
    pub removed: u64,
    /// Whether the store's own count of the records was wrong.
    pub recounted: bool,
}

impl Repair {
    pub fn count_added(&mut self, collection: &Collection, records: usize) {
        if records > 0 {
            self.of(collection).added += records as u64;
        }
    }

    pub fn count_removed(&mut self, collection: &Collection, records: usize) {
        if records > 0 {
            self.of(collection).removed += records as u64;
        }
    }

    pub fn note_recount(&mut self, collection: &Collection) {
        self.of(collection).recounted = true;
    }

    fn of(&mut self, collection: &Collection) -> &mut CollectionRepair {
        self.collections.entry(collection.name.clone()).or_default()
    }
}
