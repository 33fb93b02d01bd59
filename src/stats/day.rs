//! The sums of one link or workspace for one UTC day.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Click, UNKNOWN, tables::AppliedBatches, visitors::Sketch};
use crate::model::{Country, is_default};

/// In one list of one day. Visitors can make up any number of referrers.
const MAX_NAMES: usize = 100;
const OTHER: &str = "other";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Day {
    pub clicks: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub bots: u64,
    /// The count of a sketch that was dropped.
    #[serde(skip_serializing_if = "is_default")]
    visitors: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sketch: Option<Sketch>,
    /// The clicks of each quarter of an hour, until the day is merged.
    #[serde(skip_serializing_if = "is_default")]
    pub quarters: BTreeMap<u8, u64>,
    pub lists: Lists,
    #[serde(skip_serializing_if = "is_default", rename = "marks")]
    pub applied_batches: AppliedBatches,
}

impl Day {
    pub fn add<'a>(&mut self, entries: impl Iterator<Item = &'a Click> + Clone) {
        let people = || entries.clone().filter(|entry| !entry.is_bot);
        self.bots += entries.clone().filter(|entry| entry.is_bot).count() as u64;
        self.sketch.get_or_insert_with(Sketch::new).add(people().map(|entry| entry.visitor));
        for entry in people() {
            self.clicks += 1;
            *self.quarters.entry(entry.quarter.place_in_day()).or_default() += 1;
            self.lists.add(entry);
        }
        self.lists.each_mut().into_iter().for_each(|list| list.keep_largest(MAX_NAMES));
    }

    pub fn visitors(&self) -> u64 {
        self.visitors + self.sketch.as_ref().map_or(0, Sketch::count)
    }

    /// Once the day is over only the count is needed, and the salted hashes go.
    pub fn drop_sketch(&mut self) {
        self.visitors = self.visitors();
        self.sketch = None;
    }

    pub fn merge_quarters(&mut self) {
        self.quarters.clear();
        self.applied_batches = AppliedBatches::default();
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lists {
    pub referrers: Counts,
    pub countries: Counts,
    pub devices: Counts,
    pub browsers: Counts,
    pub systems: Counts,
    pub sources: Counts,
    #[serde(skip_serializing_if = "is_default")]
    pub variants: Counts,
}

impl Lists {
    fn add(&mut self, entry: &Click) {
        self.referrers.add_one(entry.referrer.as_deref().map_or("direct", String::as_str));
        self.countries.add_one(entry.country.as_ref().map_or(UNKNOWN, Country::as_str));
        self.devices.add_one(entry.user_agent_info.device.name());
        self.browsers.add_one(entry.user_agent_info.browser);
        self.systems.add_one(entry.user_agent_info.system.name());
        self.sources.add_one(if entry.is_qr_scan { "qr" } else { "link" });
        if let Some(variant) = &entry.variant {
            self.variants.add_one(variant);
        }
    }

    /// Of several days.
    pub(super) fn sum(days: impl Iterator<Item = Self>) -> Self {
        let mut sums: [foldhash::HashMap<String, u64>; 7] = Default::default();
        for mut day in days {
            for (sum, list) in sums.iter_mut().zip(day.each_mut()) {
                list.0.drain(..).for_each(|(name, clicks)| *sum.entry(name).or_default() += clicks);
            }
        }
        let mut lists = Self::default();
        for (list, sum) in lists.each_mut().into_iter().zip(sums) {
            list.0.extend(sum);
            list.keep_largest(MAX_NAMES);
        }
        lists
    }

    fn each_mut(&mut self) -> [&mut Counts; 7] {
        let Self { referrers, countries, devices, browsers, systems, sources, variants } = self;
        [referrers, countries, devices, browsers, systems, sources, variants]
    }
}

/// Names with their clicks, largest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(pub Vec<(String, u64)>);

impl Counts {
    fn add_one(&mut self, name: &str) {
        if let Some((_, clicks)) = self.0.iter_mut().find(|(known, _)| known == name) {
            *clicks += 1;
            return;
        }
        // The spare room lets a newcomer gather clicks before it must compete.
        if self.0.len() >= 4 * MAX_NAMES {
            self.keep_largest(2 * MAX_NAMES);
            return self.add_one(name);
        }
        self.0.push((name.to_owned(), 1));
    }

    /// The rest are added to `other`, so the sum stays.
    fn keep_largest(&mut self, limit: usize) {
        self.sort();
        if self.0.len() > limit {
            let known = self.0.iter().position(|(name, _)| name == OTHER).map_or(0, |at| self.0.remove(at).1);
            let rest: u64 = self.0.drain(limit - 1..).map(|(_, clicks)| clicks).sum();
            self.0.push((OTHER.to_owned(), known + rest));
            self.sort();
        }
    }

    fn sort(&mut self) {
        self.0.sort_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
    }
}
