//! Finding the loop that a change of a redirect would close.

use tokio::task::coop::consume_budget;

use super::{
    Action, Draft, MapError, Redirect,
    item::{Item, PAIR_MARK, REDIRECTS, exact_key},
    resolve::{MAX_HOPS, Request, Trial},
};
use crate::model::path;

/// Stands for whatever a wildcard matches.
const ANYTHING: &str = "~any~";
/// Each wildcard may have so many, also when its change has none to spare.
const FEWEST_STARTS: usize = 32;

/// A key, and what a draft's changes hold for it.
type Edit = (String, Option<Option<Item>>);

impl Redirect {
    /// An address that it matches.
    fn sample(&self) -> String {
        match self.from.strip_suffix("/*") {
            Some(prefix) => path::escape(&format!("{prefix}/{ANYTHING}")).into_owned(),
            None => path::escape(&self.from).into_owned(),
        }
    }
}

impl Draft<'_> {
    /// Trades the edits for what the draft has, so a second call undoes the first.
    fn toggle(&mut self, edits: &mut [Edit]) {
        for (key, change) in edits {
            *change = match change.take() {
                Some(item) => self.view.changes.insert(key.as_str().into(), item),
                None => self.view.changes.remove(key.as_str()),
            };
        }
    }

    /// Makes the edits to this redirect, or gives the first hops of the loop that they would close.
    pub(super) async fn edit_unless_it_loops(
        &mut self,
        redirect: &Redirect,
        edits: &mut [Edit],
    ) -> Result<Option<String>, MapError> {
        self.toggle(edits);
        for trial in [Trial::WithoutEntities, Trial::Strict] {
            for start in &self.starts(redirect, trial).await? {
                consume_budget().await;
                let hops = self.hops(start, trial).await?;
                let Some(last) = hops.get(MAX_HOPS) else {
                    continue;
                };
                // A loop that is there without the edits is not theirs, and visitors are kept out of it.
                let onward = self.hops(last, trial).await?;
                self.toggle(edits);
                let is_old = self.hops(start, trial).await? == hops
                    || onward.len() > MAX_HOPS && self.hops(last, trial).await? == onward;
                if !is_old {
                    let end = (1..4).find(|end| hops[..*end].contains(&hops[*end])).unwrap_or(4);
                    return Ok(Some(hops[..=end].join(" -> ").replace(ANYTHING, "*")));
                }
                self.toggle(edits);
            }
        }
        Ok(None)
    }

    /// Where to look for a loop through this redirect. One may exist for one query or one splat only,
    /// through another redirect at a path that this one leads to.
    async fn starts(&mut self, redirect: &Redirect, trial: Trial) -> Result<Vec<String>, MapError> {
        let mut starts = vec![redirect.sample()];
        if redirect.is_wildcard() {
            starts.push(starts[0].replace(ANYTHING, ""));
            self.spare_starts = self.spare_starts.max(FEWEST_STARTS);
        }
        for hop in self.hops(&starts[0], trial).await?.iter().skip(1) {
            let path = path::split(hop).0;
            let mut after = Box::from(REDIRECTS);
            let prefix = match path.split_once(ANYTHING) {
                Some((prefix, _)) => exact_key(prefix),
                None => format!("{}{PAIR_MARK}", exact_key(path)),
            };
            while self.spare_starts > 0
                && let Some((key, Item::Redirect(other))) = self.view.next(&prefix, &after).await?
            {
                starts.push(other.sample());
                self.spare_starts -= 1;
                after = key;
            }
        }
        Ok(starts)
    }

    /// The addresses that a browser would ask this domain for, until it stops or has had too many.
    async fn hops(&self, start: &str, trial: Trial) -> Result<Vec<String>, MapError> {
        let mut hops = vec![start.to_owned()];
        while let Some(last) = hops.last().filter(|_| hops.len() <= MAX_HOPS) {
            let (path, query) = path::split(last);
            let Some(Action::Redirect { location, .. }) =
                self.view.resolve(Request { path, query, trial: Some(trial) }).await?
            else {
                break;
            };
            match self.map.local(str::from_utf8(&location).unwrap_or("")) {
                next if next.starts_with('/') => hops.push(next.to_owned()),
                _ => break,
            }
        }
        Ok(hops)
    }
}
