//! Counts an accepted visit in its link's totals and in the stats.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    header_cache::HeaderCache,
    user_agent::ParsedUserAgent,
    visitor::{Intent, Visitor},
};
use crate::{
    clicks::WorkerTotalsBuffer,
    links::CachedLink,
    model::{Clicks, Host, Variant},
    stats::{Click, Quarter, UNKNOWN, VisitorHash, WorkerClickBuffer},
    support::clock::Clock,
};

/// One worker's handles to the totals buffer and the click buffer.
#[derive(Clone)]
pub struct ClickRecorder {
    pub totals: WorkerTotalsBuffer,
    pub stats: WorkerClickBuffer,
    pub clock: Clock,
}

pub(super) struct AcceptedVisit<'a, V> {
    pub link: &'a CachedLink,
    pub visitor: &'a V,
    pub intent: Intent,
    pub agent: ParsedUserAgent,
    pub variant: Option<&'a Variant>,
}

impl ClickRecorder {
    pub(super) fn count(&self, click: &AcceptedVisit<impl Visitor>) {
        if click.intent == Intent::Probe {
            return;
        }
        let link = click.link;
        let is_bot = click.agent.is_bot;
        match link.workspace {
            // An anonymous link has no stats, and counts only the clicks of people.
            None if is_bot => {}
            None => self.totals.count(&link.target, Clicks { people: 1, ..Clicks::default() }),
            Some(_) => {
                let time = self.clock.now();
                let clicks =
                    Clicks { people: (!is_bot).into(), bots: is_bot.into(), last: (!is_bot).then_some(time) };
                self.totals.count(&link.target, clicks);
                self.add_to_stats(click, time);
            }
        }
    }

    /// Counts a click on a link with a click cap. The store has already added it to the link's total.
    pub(super) fn count_in_stats_only(&self, click: &AcceptedVisit<impl Visitor>) {
        self.add_to_stats(click, self.clock.now());
    }

    fn add_to_stats(&self, visit: &AcceptedVisit<impl Visitor>, time: Timestamp) {
        let AcceptedVisit { link, visitor, agent, variant, .. } = visit;
        let Some(workspace) = link.workspace else {
            return;
        };
        let click = Click {
            link: link.position,
            quarter: Quarter::of(time),
            is_bot: agent.is_bot,
            visitor: VisitorHash::of(visitor.address(), agent.digest),
            user_agent_info: agent.user_agent_info,
            country: visitor.country(),
            referrer: referrer_host(visitor.referrer()),
            is_qr_scan: visitor.query().split('&').any(|pair| pair == "qr"),
            variant: variant.map(|variant| Box::new(variant.label().to_owned())),
        };
        self.stats.add(workspace, click);
    }
}

/// Returns the host of the page that the visitor came from, without `www.`.
fn referrer_host(header: &[u8]) -> Option<Arc<String>> {
    thread_local!(static CACHE: HeaderCache<Arc<String>> = HeaderCache::default());
    if header.is_empty() {
        return None;
    }
    // The cache's key is the scheme and the host, so that all pages of a site use one cached value.
    let mut slashes = header.iter().enumerate().filter(|(_, byte)| **byte == b'/');
    let site = slashes.nth(2).map_or(header, |(end, _)| &header[..end]);
    let parse = || {
        let host = str::from_utf8(site).ok().and_then(|site| Host::of(&site.parse().ok()?));
        let name = host.as_ref().map_or(UNKNOWN, Host::as_str);
        Arc::new(name.strip_prefix("www.").unwrap_or(name).to_owned())
    };
    Some(CACHE.with(|cache| cache.get_or_parse(site, parse)))
}
