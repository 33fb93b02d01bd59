//! A link as the dashboard's pages display it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    model::{Link, LinkSettings, Location},
    web::dashboard::{access::WorkspaceRequest, ui::text},
};

pub struct LinkView {
    pub link: Link,
    pub settings: LinkSettings,
    pub short_url: String,
    /// The short URL without its scheme and without percent-encoding.
    pub label: String,
    /// The path of the link's page in the dashboard.
    pub path: String,
    /// The hosts of the link's destinations that are on the blocklist.
    pub blocked_hosts: Vec<Box<str>>,
    now: Timestamp,
}

pub struct Badge {
    pub label: String,
    /// Whether the badge names a reason why the link does not redirect.
    pub is_warning: bool,
}

impl LinkView {
    pub fn new(link: Link, request: &WorkspaceRequest) -> Self {
        let origin = request.state.directory.sites().link_origin(&link, &request.workspace, &request.root);
        let directory = request.state.tenants.directory();
        let blocked =
            one_location_per_host(&link).into_iter().filter(|location| directory.is_blocked(location));
        Self {
            settings: link.settings(),
            short_url: origin.short_url(&link.key.code),
            label: format!("{}/{}", origin.authority(), link.key.code),
            path: request.path(format_args!("/links/{}", link.handle())),
            blocked_hosts: blocked.map(|location| location.host).collect(),
            now: request.state.clock.now(),
            link,
        }
    }

    pub fn badges(&self) -> Vec<Badge> {
        let settings = &self.settings;
        let has_reached_cap = settings.max_clicks.is_some_and(|cap| self.link.clicks.people >= cap);
        let has_expired = settings.expires_at.is_some_and(|end| end <= self.now);
        let is_blocked =
            Location::of(&settings.url).is_some_and(|main| self.blocked_hosts.contains(&main.host));
        let warnings = [
            ("Banned", self.link.details.options.banned),
            ("Blocked", is_blocked),
            ("Partly blocked", !is_blocked && !self.blocked_hosts.is_empty()),
            ("Disabled", !settings.enabled),
            ("Not started", settings.starts_at.is_some_and(|start| self.now < start)),
            ("Expired", has_expired),
            ("Click cap reached", has_reached_cap),
        ];
        let features = [
            ("Expires", settings.expires_at.is_some() && !has_expired),
            ("Password", settings.password.is_some()),
            ("A/B test", !settings.variants.is_empty()),
            ("Permanent", settings.redirect_status.is_permanent()),
        ];

        let mut badges = Vec::new();
        for (label, _) in warnings.into_iter().filter(|(_, applies)| *applies) {
            badges.push(Badge { label: label.to_owned(), is_warning: true });
        }
        for (label, _) in features.into_iter().filter(|(_, applies)| *applies) {
            badges.push(Badge { label: label.to_owned(), is_warning: false });
        }
        if let Some(cap) = settings.max_clicks.filter(|_| !has_reached_cap) {
            badges.push(Badge { label: format!("Up to {}", text::count(cap, "click")), is_warning: false });
        }
        if !settings.rules.is_empty() {
            badges.push(Badge { label: text::count(settings.rules.len() as u64, "rule"), is_warning: false });
        }
        badges
    }
}

/// The link's destinations, without those whose host an earlier one has too.
pub fn one_location_per_host(link: &Link) -> Vec<Location> {
    let mut hosts = BTreeSet::new();
    let locations = link.destinations().filter_map(|url| Location::of(url));
    locations.filter(|location| !location.host.is_empty() && hosts.insert(location.host.clone())).collect()
}
