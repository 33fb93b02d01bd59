//! The clicks of each of a workspace's links in one day or month, for its list of top links.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::tables::AppliedBatches;

/// The record is rewritten with each batch, so it cannot hold a million.
const MAX_LINKS: usize = 20_000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Ranking {
    /// Each link's position and its clicks, largest first.
    pub links: Vec<(u64, u64)>,
    #[serde(rename = "marks")]
    pub applied_batches: AppliedBatches,
}

impl Ranking {
    pub fn add(&mut self, more: impl Iterator<Item = (u64, u64)>) {
        let mut sums: HashMap<u64, u64> = self.links.drain(..).collect();
        more.for_each(|(link, clicks)| *sums.entry(link).or_default() += clicks);
        self.links = largest_first(sums);
        self.links.truncate(MAX_LINKS);
    }
}

/// Of equals, the newer link comes first.
pub(super) fn largest_first(sums: HashMap<u64, u64>) -> Vec<(u64, u64)> {
    let mut links: Vec<_> = sums.into_iter().collect();
    links.sort_unstable_by_key(|(link, clicks)| Reverse((*clicks, *link)));
    links
}
