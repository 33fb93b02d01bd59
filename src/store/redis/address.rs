use deadpool_redis::redis::{
    ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, io::tcp::TcpSettings,
};
use percent_encoding::percent_decode_str;

/// A parsed `REDIS_URL`. Each host has the login, database and TLS of the servers that hold the keys.
#[derive(Clone)]
pub struct RedisAddress {
    pub(super) hosts: Vec<ConnectionInfo>,
    pub(super) kind: Kind,
}

#[derive(Clone)]
pub(super) enum Kind {
    Single,
    Cluster,
    Sentinel {
        name: String,
        /// For a Sentinel that asks for one.
        login: RedisConnectionInfo,
    },
}

impl RedisAddress {
    pub fn parse(url: &str, verify_tls: bool) -> Result<Self, String> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (scheme, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let (rest_of_list, own_password) = rest.split_once("?sentinel_password=").unwrap_or((rest, ""));
        let (login, list) = rest_of_list.split_at(rest_of_list.rfind('@').map_or(0, |at| at + 1));
        let (list, path) = list.split_once('/').unwrap_or((list, ""));
        let hosts = |database: &str| -> Result<Vec<_>, String> {
            let host =
                |host: &str| node(&format!("{scheme}://{login}{}/{database}", host.trim()), verify_tls);
            list.split(',').map(host).collect()
        };
        match (scheme, kind) {
            ("redis" | "rediss", "") => Ok(Self { hosts: vec![node(url, verify_tls)?], kind: Kind::Single }),
            ("redis" | "rediss", "cluster") => Ok(Self { hosts: hosts(path)?, kind: Kind::Cluster }),
            ("redis" | "rediss", "sentinel") => {
                let (name, database) = path.split_once('/').unwrap_or((path, ""));
                if name.is_empty() || name.contains('?') {
                    return Err(
                        "must end in the primary's name, as in redis+sentinel://host:26379/main".to_owned()
                    );
                }
                let hosts = hosts(database)?;
                let decode = |text| percent_decode_str(text).decode_utf8_lossy();
                let login = match own_password {
                    "" => hosts[0].redis_settings().clone().set_db(0),
                    password => RedisConnectionInfo::default().set_password(decode(password)),
                };
                Ok(Self { hosts, kind: Kind::Sentinel { name: decode(name).into_owned(), login } })
            }
            _ => Err("must start with redis://, redis+cluster:// or redis+sentinel://, or rediss for TLS"
                .to_owned()),
        }
    }

    /// A server that a Sentinel or a Cluster node has named.
    pub(super) fn at(&self, host: &str, port: u16) -> ConnectionInfo {
        let mut address = self.hosts[0].addr().clone();
        if let ConnectionAddr::Tcp(old_host, old_port)
        | ConnectionAddr::TcpTls { host: old_host, port: old_port, .. } = &mut address
        {
            (*old_host, *old_port) = (host.to_owned(), port);
        }
        self.hosts[0].clone().set_addr(address)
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
