use std::{net::SocketAddr, time::Duration};

use hickory_resolver::{
    Resolver,
    config::{NameServerConfig, ResolverConfig},
    net::{NetError, runtime::TokioRuntimeProvider},
    proto::rr::RData,
};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(8);

/// Returns the TXT records at a name, or the reason why the look-up failed. `server` replaces the system's
/// DNS servers.
pub(super) async fn txt_records(name: &str, server: Option<SocketAddr>) -> Result<Vec<String>, String> {
    match tokio::time::timeout(LOOKUP_TIMEOUT, look_up(name, server)).await {
        Ok(Ok(records)) => Ok(records),
        Ok(Err(error)) if error.is_no_records_found() => Ok(Vec::new()),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("the DNS server did not answer in time".to_owned()),
    }
}

/// Builds a new resolver for each look-up, because a resolver would cache that the record was missing a
/// moment ago.
async fn look_up(name: &str, server: Option<SocketAddr>) -> Result<Vec<String>, NetError> {
    let builder = match server {
        Some(address) => {
            let mut server = NameServerConfig::udp_and_tcp(address.ip());
            for connection in &mut server.connections {
                connection.port = address.port();
            }
            Resolver::builder_with_config(
                ResolverConfig::from_name_servers(vec![server]),
                TokioRuntimeProvider::default(),
            )
        }
        None => Resolver::builder_tokio()?,
    };
    // The final dot keeps the resolver from appending the system's search domains.
    let found = builder.build()?.txt_lookup(format!("{name}.")).await?;
    let texts = found.answers().iter().filter_map(|record| match &record.data {
        // A long record arrives in pieces.
        RData::TXT(text) => Some(String::from_utf8_lossy(&text.txt_data.concat()).into_owned()),
        _ => None,
    });
    Ok(texts.collect())
}
