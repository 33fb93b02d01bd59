//! The listening socket and the workers.

use std::{
    future::ready,
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::{Duration, Instant},
};

use actix_web::{
    App, HttpServer,
    dev::{Server, Service, ServiceResponse},
    middleware::{Condition, from_fn},
    web::Data,
};
use futures_util::{TryFutureExt, future::Either};

use super::{
    State, hosts,
    ops::{access_log, metrics::RequestKind},
    redirect::{proxy::Proxy, short_link},
};
use crate::{
    config::{Bind, Config},
    support::outbound::Guard,
    visits::ClickRecorder,
};

/// Heroku's router keeps idle connections for 90 seconds, so we keep them for longer.
/// Otherwise we might close one just as the router sends a request on it.
const KEEP_ALIVE: Duration = Duration::from_secs(95);

/// Binds the port and returns the server, which runs when it is awaited.
///
/// Once `stop` completes, open requests have `shutdown_timeout` to finish.
pub fn listen(
    config: &Config,
    state: State,
    stop: impl Future<Output = ()> + Send + 'static,
    shutdown_timeout: Duration,
) -> Result<(Server, SocketAddr), String> {
    let state = Data::new(state);
    let has_access_log = config.access_log;
    let outbound_guard = Guard::new(&config.outbound_allow);
    let app = move || {
        let state = state.clone();
        let recorder = ClickRecorder {
            totals: state.totals_buffer.add_worker(),
            stats: state.click_buffer.add_worker(),
            clock: state.clock.clone(),
        };
        let metrics = state.metrics.as_ref().map(|metrics| metrics.add_worker());
        App::new()
            .app_data(state.clone())
            .app_data(Data::new(recorder.clone()))
            .app_data(Proxy::new(outbound_guard.clone()))
            .configure(|routes| hosts::routes(routes, &state))
            // A visit that needs no I/O is answered here, which saves the cost of routing.
            .wrap_fn(move |request, router| {
                // The time is read only if metrics are on.
                let timer = metrics.as_ref().map(|metrics| (metrics, Instant::now()));
                if let Some(response) = short_link::respond_from_memory(request.request(), &state, &recorder)
                {
                    if let Some((metrics, start)) = timer {
                        metrics.record(RequestKind::VisitFromMemory, response.status(), start.elapsed());
                    }
                    return Either::Left(ready(Ok(request.into_response(response))));
                }
                let record_metrics = timer.map(|(metrics, start)| {
                    let metrics = metrics.clone();
                    let state = state.clone();
                    move |response: &ServiceResponse| {
                        let kind = RequestKind::of(response.request(), &state.directory);
                        metrics.record(kind, response.status(), start.elapsed());
                    }
                });
                Either::Right(router.call(request).inspect_ok(|response| {
                    if let Some(record_metrics) = record_metrics {
                        record_metrics(response);
                    }
                }))
            })
            .wrap(Condition::new(has_access_log, from_fn(access_log::log_request)))
    };

    let bind = |ip: IpAddr| HttpServer::new(app.clone()).keep_alive(KEEP_ALIVE).bind((ip, config.port));
    let bound = match config.bind {
        Bind::Address(ip) => bind(ip),
        // `::` accepts IPv4 connections too, but it cannot be bound on a machine without IPv6.
        Bind::EveryAddress => bind(Ipv6Addr::UNSPECIFIED.into()).or_else(|error| match error.kind() {
            ErrorKind::AddrInUse => Err(error),
            _ => bind(Ipv4Addr::UNSPECIFIED.into()),
        }),
    };
    let mut server = bound
        .map_err(|error| format!("cannot listen on port {}: {error}. Check PORT and BIND", config.port))?;
    if let Some(workers) = config.workers {
        server = server.workers(workers.get());
    }
    let address = server.addrs().pop().ok_or("the server has no address")?;
    Ok((server.shutdown_signal(stop).shutdown_timeout(shutdown_timeout.as_secs()).run(), address))
}

/// Returns the URL at which a browser on this machine reaches a server that listens on `address`.
pub fn local_url(address: SocketAddr) -> String {
    if address.ip().is_unspecified() || address.ip() == Ipv4Addr::LOCALHOST {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    }
}
