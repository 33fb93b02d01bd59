use std::collections::HashMap;

use url::Url;

use super::{DomainId, Host, Link, Name, Origin, Workspace};

/// What a host serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Root,
    Api,
    Www,
    /// An earlier name of the root.
    Alias,
    /// A workspace's own host, or a verified custom domain.
    Tenant(DomainId),
    Unknown,
}

impl Site {
    /// Whose short links it serves.
    pub fn domain(self) -> Option<DomainId> {
        match self {
            Self::Root | Self::Alias => Some(DomainId::ROOT),
            Self::Tenant(domain) => Some(domain),
            Self::Api | Self::Www | Self::Unknown => None,
        }
    }
}

/// The hosts that the settings name.
#[derive(Clone, Debug)]
pub struct Sites {
    base_url: Option<Origin>,
    root: Host,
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
            .chain([(root.clone(), Site::Root)])
            .collect();
        Self { base_url, root, named }
    }

    /// `name` is spelled as a [`Host`] is.
    pub fn named(&self, name: &str) -> Option<Site> {
        self.named.get(name).copied()
    }

    /// What a host serves that is neither ours nor a tenant's.
    pub fn default_site(&self) -> Site {
        if self.base_url.is_none() { Site::Root } else { Site::Unknown }
    }

    /// The root's address: `BASE_URL`, or else as a request to `host`, which serves `site`, sees it.
    pub fn root(&self, host: &str, site: Site, https: bool) -> Origin {
        self.base_url.clone().unwrap_or_else(|| {
            let name = Host::parse(host).ok().filter(|_| site == Site::Root);
            Origin::new(https, name.unwrap_or_else(Host::localhost), Host::split_port(host).1)
        })
    }

    /// `None` when the root is an IP address.
    pub fn workspace_host(&self, workspace: &Name) -> Option<Host> {
        self.root.subdomain(workspace.as_str())
    }

    /// The scheme, host and port of the short URL of one of the workspace's links.
    pub fn link_origin(&self, link: &Link, workspace: &Workspace, root: &Origin) -> Origin {
        let own_host = || self.workspace_host(&workspace.name).filter(|_| link.key.domain == workspace.home);
        link.details.host.clone().or_else(own_host).map_or_else(|| root.clone(), |host| root.with_host(host))
    }

    /// Whether the name is one of ours, or could become a workspace's.
    pub fn reserves(&self, host: &Host) -> bool {
        host.is_within(&self.root) || self.named.contains_key(host)
    }

    /// Whether a visit to this URL would reach the root domain's links.
    pub fn leads_to_root(&self, url: &Url, root: &Origin) -> bool {
        let Some(host) = Host::of(url) else {
            return false;
        };
        let is_ours = host == *root.host()
            || host.is_loopback() && root.host().is_loopback()
            || self.named.get(&host).is_some_and(|site| *site != Site::Api);
        is_ours && (!host.is_ip_or_localhost() || url.port_or_known_default() == Some(root.port()))
    }
}
