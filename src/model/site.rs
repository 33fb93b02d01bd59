use std::collections::HashMap;

use url::Url;

use super::{Host, Origin};

/// What a host serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Root,
    Api,
    Www,
    /// An earlier name of the root.
    Alias,
    Unknown,
}

/// The hosts of this service.
#[derive(Clone, Debug)]
pub struct Sites {
    base_url: Option<Origin>,
    named: HashMap<Host, Site, foldhash::fast::RandomState>,
}

impl Sites {
    pub fn new(base_url: Option<Origin>, aliases: &[Host]) -> Self {
        let root = base_url.as_ref().map_or_else(Host::localhost, |origin| origin.host().clone());
        // With no public address there is nowhere to send an alias's pages.
        let alias = if base_url.is_some() { Site::Alias } else { Site::Root };
        let named = (aliases.iter().map(|host| (host.clone(), alias)))
            .chain(root.subdomain("api").map(|host| (host, Site::Api)))
            .chain(root.subdomain("www").map(|host| (host, Site::Www)))
            .chain([(root, Site::Root)])
            .collect();
        Self { base_url, named }
    }

    /// The site of a host that the settings name, in any spelling.
    pub fn named(&self, host: &str) -> Option<Site> {
        // Nearly every request spells the host as we do, which spares the parse.
        let site = self.named.get(Host::split_port(host).0);
        site.or_else(|| self.named.get(&Host::parse(host).ok()?)).copied()
    }

    pub fn site(&self, host: &str) -> Site {
        match self.named(host) {
            Some(site) => site,
            None if self.base_url.is_none() => Site::Root,
            None => Site::Unknown,
        }
    }

    /// The root's address: `BASE_URL`, or else as a request to `host` sees it.
    pub fn root(&self, host: &str, https: bool) -> Origin {
        self.base_url.clone().unwrap_or_else(|| {
            let name = Host::parse(host).ok().filter(|_| self.site(host) == Site::Root);
            Origin::new(https, name.unwrap_or_else(Host::localhost), Host::split_port(host).1)
        })
    }

    /// Whether a visit to this URL would reach the root domain's links.
    pub fn leads_to_root(&self, url: &Url, root: &Origin) -> bool {
        let Some(Ok(host)) = url.host_str().map(Host::parse) else {
            return false;
        };
        let is_ours = host == *root.host()
            || host.is_loopback() && root.host().is_loopback()
            || self.named.get(&host).is_some_and(|site| *site != Site::Api);
        is_ours && (!host.is_machine() || url.port_or_known_default() == Some(root.port()))
    }
}
