//! The daily record: the stats of one link or workspace for one UTC day.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Click, UNKNOWN, batch_id::AppliedBatches, visitors::Sketch};
use crate::model::{Country, is_default};

/// A list needs a limit, because visitors can make up any number of referrers.
const MAX_NAMES_PER_LIST: usize = 100;
const OTHER: &str = "other";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Day {
    pub clicks: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub bots: u64,
    /// The number of visitors that the sketch had counted when it was dropped.
    #[serde(skip_serializing_if = "is_default")]
    visitors: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sketch: Option<Sketch>,
    /// The clicks in each quarter of an hour, by its index in the day. Compaction removes them from old days.
    #[serde(skip_serializing_if = "is_default")]
    pub quarters: BTreeMap<u8, u64>,
    pub lists: Breakdowns,
    #[serde(skip_serializing_if = "is_default", rename = "marks")]
    pub applied_batches: AppliedBatches,
}

impl Day {
    pub fn add<'a>(&mut self, clicks: impl Iterator<Item = &'a Click> + Clone) {
        let clicks_by_people = || clicks.clone().filter(|click| !click.is_bot);
        self.bots += clicks.clone().filter(|click| click.is_bot).count() as u64;
        self.sketch.get_or_insert_with(Sketch::new).add(clicks_by_people().map(|click| click.visitor));
        for click in clicks_by_people() {
            self.clicks += 1;
            *self.quarters.entry(click.quarter.index_in_day()).or_default() += 1;
            self.lists.add(click);
        }
        for list in self.lists.all_mut() {
            list.keep_largest(MAX_NAMES_PER_LIST);
        }
    }

    pub fn visitors(&self) -> u64 {
        self.visitors + self.sketch.as_ref().map_or(0, Sketch::count)
    }

    /// Replaces the visitor sketch with its count. Once the day is over, the salted hashes are no longer
    /// needed.
    pub fn drop_sketch(&mut self) {
        self.visitors = self.visitors();
        self.sketch = None;
    }

    /// Keeps only the day's total. The batch ids are dropped too, because no batch is retried this late.
    pub fn merge_quarters(&mut self) {
        self.quarters.clear();
        self.applied_batches = AppliedBatches::default();
    }
}

/// The clicks by people, broken down in several ways.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Breakdowns {
    pub referrers: Breakdown,
    pub countries: Breakdown,
    pub devices: Breakdown,
    pub browsers: Breakdown,
    pub systems: Breakdown,
    pub sources: Breakdown,
    #[serde(skip_serializing_if = "is_default")]
    pub variants: Breakdown,
}

impl Breakdowns {
    fn add(&mut self, click: &Click) {
        self.referrers.add_one(click.referrer.as_deref().map_or("direct", String::as_str));
        self.countries.add_one(click.country.as_ref().map_or(UNKNOWN, Country::as_str));
        self.devices.add_one(click.user_agent_info.device.name());
        self.browsers.add_one(click.user_agent_info.browser);
        self.systems.add_one(click.user_agent_info.system.name());
        self.sources.add_one(if click.is_qr_scan { "qr" } else { "link" });
        if let Some(variant) = &click.variant {
            self.variants.add_one(variant);
        }
    }

    /// Adds up the lists of several days.
    pub(super) fn sum(days: impl Iterator<Item = Self>) -> Self {
        let mut sums: [foldhash::HashMap<String, u64>; 7] = Default::default();
        for mut day in days {
            for (sum, list) in sums.iter_mut().zip(day.all_mut()) {
                for (name, clicks) in list.0.drain(..) {
                    *sum.entry(name).or_default() += clicks;
                }
            }
        }
        let mut lists = Self::default();
        for (list, sum) in lists.all_mut().into_iter().zip(sums) {
            list.0.extend(sum);
            list.keep_largest(MAX_NAMES_PER_LIST);
        }
        lists
    }

    fn all_mut(&mut self) -> [&mut Breakdown; 7] {
        let Self { referrers, countries, devices, browsers, systems, sources, variants } = self;
        [referrers, countries, devices, browsers, systems, sources, variants]
    }
}

/// Names with their clicks, largest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakdown(pub Vec<(String, u64)>);

impl Breakdown {
    fn add_one(&mut self, name: &str) {
        if let Some((_, clicks)) = self.0.iter_mut().find(|(known, _)| known == name) {
            *clicks += 1;
            return;
        }
        // The list may exceed its limit during a batch, so that a new name can collect clicks before the
        // smallest names are cut.
        if self.0.len() >= 4 * MAX_NAMES_PER_LIST {
            self.keep_largest(2 * MAX_NAMES_PER_LIST);
            return self.add_one(name);
        }
        self.0.push((name.to_owned(), 1));
    }

    /// Cuts the list to `limit` names. The clicks of the removed names go to `other`, so the total does not
    /// change.
    fn keep_largest(&mut self, limit: usize) {
        self.sort();
        if self.0.len() > limit {
            let other_index = self.0.iter().position(|(name, _)| name == OTHER);
            let other_clicks = other_index.map_or(0, |index| self.0.remove(index).1);
            let removed_clicks: u64 = self.0.drain(limit - 1..).map(|(_, clicks)| clicks).sum();
            self.0.push((OTHER.to_owned(), other_clicks + removed_clicks));
            self.sort();
        }
    }

    fn sort(&mut self) {
        self.0.sort_by(|(name, clicks), (other_name, other_clicks)| {
            other_clicks.cmp(clicks).then_with(|| name.cmp(other_name))
        });
    }
}
