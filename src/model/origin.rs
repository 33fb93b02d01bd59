use std::fmt;

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Code, Host};

/// A scheme, host and port: the start of a short URL, or the address of a site. For the site behind a reverse
/// proxy, see `ProxyOrigin`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    https: bool,
    host: Host,
    port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be an http:// or https:// address with no path, such as https://sho.example")]
pub struct OriginError;

impl Origin {
    pub fn new(https: bool, host: Host, port: Option<u16>) -> Self {
        let port = port.unwrap_or(default_port(https));
        Self { https, host, port }
    }

    pub fn parse(text: &str) -> Result<Self, OriginError> {
        let url = Url::parse(text).map_err(|_| OriginError)?;
        let is_only_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
        match (url.scheme(), url.host_str().map(Host::parse)) {
            (scheme @ ("http" | "https"), Some(Ok(host))) if is_only_origin => {
                Ok(Self::new(scheme == "https", host, url.port()))
            }
            _ => Err(OriginError),
        }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The same scheme and port with another host. A workspace's short URLs use the root domain's scheme and
    /// port.
    pub fn with_host(&self, host: Host) -> Self {
        Self { host, ..*self }
    }

    pub fn is_https(&self) -> bool {
        self.https
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The host, and the port unless the scheme implies it.
    pub fn authority(&self) -> String {
        if self.port == default_port(self.https) {
            self.host.to_string()
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    pub fn short_url(&self, code: &Code) -> String {
        format!("{self}/{}", code.escaped())
    }
}

fn default_port(https: bool) -> u16 {
    if https { 443 } else { 80 }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.https { "https" } else { "http" };
        write!(f, "{scheme}://{}", self.authority())
    }
}
