//! The listening socket and the workers.

use std::{
    future::ready,
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::{Duration, Instant},
};

use actix_web::{
    App, HttpServer,
    dev::{Server, Service},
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

/// Heroku's router keeps idle connections for 90 seconds, and a close of ours could race a request.
const KEEP_ALIVE: Duration = Duration::from_secs(95);

/// Binds the port. The server runs when it is awaited, and after `stop` for at most `grace`.
pub fn listen(
    config: &Config,
    state: State,
    stop: impl Future<Output = ()> + Send + 'static,
    grace: Duration,
) -> Result<(Server, SocketAddr), String> {
    let state = Data::new(state);
    let logs_access = config.access_log;
    let guard = Guard::new(&config.outbound_allow);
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
            .app_data(Proxy::new(guard.clone()))
            .configure(|routes| hosts::routes(routes, &state))
            // A warm link is answered here, before any routing.
            .wrap_fn(move |request, router| {
                let clock = metrics.as_ref().map(|metrics| (metrics, Instant::now()));
                if let Some(response) = short_link::answer_warm(request.request(), &state, &recorder) {
                    clock.inspect(|(metrics, start)| {
                        metrics.record(RequestKind::WarmVisit, response.status(), start.elapsed())
                    });
                    return Either::Left(ready(Ok(request.into_response(response))));
                }
                let clock = clock.map(|(metrics, start)| (metrics.clone(), start, state.clone()));
                Either::Right(router.call(request).inspect_ok(|response| {
                    if let Some((metrics, start, state)) = clock {
                        metrics.record(
                            RequestKind::of(response.request(), &state.directory),
                            response.status(),
                            start.elapsed(),
                        );
                    }
                }))
            })
            .wrap(Condition::new(logs_access, from_fn(access_log::log_request)))
    };

    let bind = |ip: IpAddr| HttpServer::new(app.clone()).keep_alive(KEEP_ALIVE).bind((ip, config.port));
    let bound = match config.bind {
        Bind::Address(ip) => bind(ip),
        // `::` takes IPv4 too, but not every machine has IPv6.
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
    Ok((server.shutdown_signal(stop).shutdown_timeout(grace.as_secs()).run(), address))
}

/// Where a browser on this machine finds a server that listens on `address`.
pub fn local_url(address: SocketAddr) -> String {
    if address.ip().is_unspecified() || address.ip() == Ipv4Addr::LOCALHOST {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    }
}
