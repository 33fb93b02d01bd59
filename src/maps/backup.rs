//! Reading a map's records for a backup, while writers replace its pages.

use std::collections::HashSet;

use super::pages::{HEAD, Head, PAGES_AT_ONCE, PageId, domain_of};
use crate::store::{Collection, Store, StoreError, StoreResult};

/// Gives every page of one head, and then that head. Pages of earlier heads may be among them, and are swept later.
pub struct MapBackup {
    collection: Collection,
    /// As it is stored, and the keys of its pages that are still to read.
    head: Option<(String, Vec<String>)>,
    copied: HashSet<String>,
    /// The head that listed a page which was gone.
    outdated: Option<String>,
}

impl MapBackup {
    /// `None` if the collection is no map.
    pub fn of(collection: &str) -> Option<Self> {
        let copy = Self {
            collection: Collection::named(collection),
            head: None,
            copied: HashSet::new(),
            outdated: None,
        };
        domain_of(collection).map(|_| copy)
    }

    /// Some keys and values, or `None` at the end.
    pub async fn next(&mut self, store: &dyn Store) -> StoreResult<Option<Vec<(String, String)>>> {
        let (head, mut wanted) = match self.head.take() {
            Some(head) => head,
            None if self.copied.contains(HEAD) => return Ok(None),
            None => match store.records(&self.collection, &[HEAD.to_owned()]).await?.pop().flatten() {
                None => return Ok(None),
                head if head == self.outdated => return Err(StoreError::new(super::MapError::NoPage)),
                Some(head) => {
                    let pages = serde_json::from_str::<Head>(&head)?.pages;
                    let keys = pages.iter().map(|(_, id)| PageId::key(id));
                    (head, keys.filter(|key| !self.copied.contains(key)).collect())
                }
            },
        };
        let keys = wanted.split_off(wanted.len().saturating_sub(PAGES_AT_ONCE));
        let pages = store.records(&self.collection, &keys).await?;
        let is_outdated = pages.contains(&None);
        let mut records: Vec<_> =
            keys.into_iter().zip(pages).filter_map(|(key, page)| Some((key, page?))).collect();
        match (is_outdated, wanted.is_empty()) {
            (true, _) => self.outdated = Some(head),
            (false, true) => records.push((HEAD.to_owned(), head)),
            (false, false) => self.head = Some((head, wanted)),
        }
        self.copied.extend(records.iter().map(|(key, _)| key.clone()));
        Ok(Some(records))
    }
}
