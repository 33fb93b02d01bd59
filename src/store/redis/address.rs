use deadpool_redis::redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, io::tcp::TcpSettings};

/// A parsed `REDIS_URL`.
#[derive(Clone)]
pub enum RedisAddress {
    Single(Box<ConnectionInfo>),
    Cluster(Vec<ConnectionInfo>),
}

impl RedisAddress {
    pub fn parse(url: &str, verify_tls: bool) -> Result<Self, String> {
        match url.split_once("://") {
            Some(("redis" | "rediss", _)) => Ok(Self::Single(node(url, verify_tls)?.into())),
            Some((scheme @ ("redis+cluster" | "rediss+cluster"), rest)) => {
                let scheme = scheme.trim_end_matches("+cluster");
                let (login, hosts) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
                let nodes = hosts
                    .split(',')
                    .map(|host| node(&format!("{scheme}://{login}{}", host.trim()), verify_tls));
                nodes.collect::<Result<_, _>>().map(Self::Cluster)
            }
            _ => Err("must start with redis://, rediss://, redis+cluster:// or rediss+cluster://".to_owned()),
        }
    }
}

fn node(url: &str, verify_tls: bool) -> Result<ConnectionInfo, String> {
    let info = url.into_connection_info().map_err(|error| format!("is not a Redis address ({error})"))?;
    let mut address = info.addr().clone();
    if let ConnectionAddr::TcpTls { insecure, .. } = &mut address {
        *insecure |= !verify_tls;
    }
    Ok(info.set_addr(address).set_tcp_settings(TcpSettings::default().set_nodelay(true)))
}
