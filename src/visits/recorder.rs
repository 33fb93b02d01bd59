//! What is kept of a visit that was let through.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Agent, Intent, Visitor, header_cache::HeaderCache};
use crate::{
    clicks::WorkerTotalsBuffer,
    links::CachedLink,
    model::{Clicks, Host, Variant},
    stats::{Click, Quarter, UNKNOWN, VisitorHash, WorkerClickBuffer},
    support::clock::Clock,
};

/// One worker's way to count.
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
    pub agent: Agent,
    pub variant: Option<&'a Variant>,
}

impl ClickRecorder {
    pub(super) fn count(&self, click: &AcceptedVisit<impl Visitor>) {
        let link = click.link;
        let is_bot = click.agent.is_bot;
        match link.workspace {
            _ if click.intent == Intent::Probe => {}
            // An anonymous link keeps its total only.
            None if is_bot => {}
            None => self.totals.count(&link.target, Clicks { people: 1, ..Clicks::default() }),
            Some(_) => {
                let time = self.clock.now();
                let clicks =
                    Clicks { people: (!is_bot).into(), bots: is_bot.into(), last: (!is_bot).then_some(time) };
                self.totals.count(&link.target, clicks);
                self.note(click, time);
            }
        }
    }

    /// For a click that the store has added to the link's total already.
    pub(super) fn count_in_stats_only(&self, click: &AcceptedVisit<impl Visitor>) {
        self.note(click, self.clock.now());
    }

    fn note(
        &self,
        AcceptedVisit { link, visitor, agent, variant, .. }: &AcceptedVisit<impl Visitor>,
        time: Timestamp,
    ) {
        let Some(workspace) = link.workspace else {
            return;
        };
        let entry = Click {
            link: link.position,
            quarter: Quarter::of(time),
            is_bot: agent.is_bot,
            visitor: VisitorHash::of(visitor.address(), agent.digest),
            user_agent_info: agent.user_agent_info,
            country: visitor.country(),
            referrer: referrer(visitor.referrer()),
            is_qr_scan: visitor.query().split('&').any(|pair| pair == "qr"),
            variant: variant.map(|variant| Box::new(variant.label().to_owned())),
        };
        self.stats.add(workspace, entry);
    }
}

/// The host of the page that the visitor came from, without `www.`.
fn referrer(header: &[u8]) -> Option<Arc<String>> {
    thread_local!(static SEEN: HeaderCache<Arc<String>> = HeaderCache::default());
    if header.is_empty() {
        return None;
    }
    // The scheme and the host, so that all the pages of a site are one entry.
    let mut slashes = header.iter().enumerate().filter(|(_, byte)| **byte == b'/');
    let site = slashes.nth(2).map_or(header, |(end, _)| &header[..end]);
    let parse = || {
        let host = str::from_utf8(site).ok().and_then(|site| Host::of(&site.parse().ok()?));
        let name = host.as_ref().map_or(UNKNOWN, Host::as_str);
        Arc::new(name.strip_prefix("www.").unwrap_or(name).to_owned())
    };
    Some(SEEN.with(|seen| seen.get(site, parse)))
}
