//! The streaming reverse proxy in front of a domain's origin.
//!
//! It uses hyper itself, because reqwest would rewrite a path as it parses the URL.

mod bodies;
mod headers;
mod socket;

use std::{cell::OnceCell, fmt::Display, iter, num::NonZeroU32, sync::LazyLock, time::Duration};

use actix_web::{
    HttpRequest, HttpResponse,
    body::{BodySize, BodyStream, BoxBody, MessageBody},
    http::{StatusCode, Version},
    web::Payload,
};
use bodies::{Activity, Download, Upload};
use futures_util::future::OptionFuture;
use hyper::{Uri, upgrade};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use socket::Connector;

use crate::{
    error::Error,
    model::{DomainId, ProxyOrigin},
    support::{outbound::Guard, rate_limit::RateLimit},
    tenants::TenantHost,
    web::{State, http::client},
};

const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
/// Under the five seconds after which Apache and Node.js close an idle connection, so that no request races that.
const IDLE_TIME: Duration = Duration::from_secs(4);
/// In an answer. hyper's own 100 are too few for a site that sets many cookies, but it clears room for all each time.
const MAX_HEADERS: usize = 250;

type Client = legacy::Client<HttpsConnector<Connector>, Upload>;

/// One worker's connections to origins. The clients are made at the first request, since they load certificates.
pub(crate) struct Proxy {
    guard: Guard,
    for_tenants: OnceCell<Result<Client, String>>,
    for_the_operator: OnceCell<Result<Client, String>>,
}

fn client(guard: Guard) -> Result<Client, String> {
    let mut tcp = HttpConnector::new_with_resolver(guard);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(TIME_TO_CONNECT));
    let tls = HttpsConnectorBuilder::new()
        .with_provider_and_platform_verifier(rustls::crypto::aws_lc_rs::default_provider())
        .map_err(|error| error.to_string())?;
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.pool_idle_timeout(IDLE_TIME).pool_timer(TokioTimer::new()).http1_max_headers(MAX_HEADERS);
    Ok(builder.build(tls.https_or_http().enable_http1().wrap_connector(Connector(tcp))))
}

/// Logs the cause, but only once a minute for a domain, since every visitor meets the same.
fn failed(host: &TenantHost, error: Error, cause: impl Display) -> Error {
    static WARNINGS: LazyLock<RateLimit<DomainId>> = LazyLock::new(|| RateLimit::per_minute(NonZeroU32::MIN));
    let level = if WARNINGS.check(&host.claim.domain).is_ok() { log::Level::Warn } else { log::Level::Debug };
    log::log!(level, host = host.name.as_str(), cause:%; "an origin did not answer");
    error
}

fn unanswered(host: &TenantHost, error: &(dyn std::error::Error + 'static)) -> Error {
    let causes = iter::successors(Some(error), |cause| cause.source());
    // An upload that its visitor cut off is no fault of the origin's.
    if causes.clone().any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_user)) {
        return Error::OriginDown;
    }
    failed(host, Error::OriginDown, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

impl Proxy {
    pub fn new(guard: Guard) -> Self {
        Self { guard, for_tenants: OnceCell::new(), for_the_operator: OnceCell::new() }
    }

    fn client_for(&self, host: &TenantHost, origin: &ProxyOrigin) -> Result<&Client, Error> {
        let client = match origin.is_trusted {
            true => self.for_the_operator.get_or_init(|| client(Guard::allowing_all())),
            false if self.guard.allows_host(origin.address.host()) => {
                self.for_tenants.get_or_init(|| client(self.guard.clone()))
            }
            false => return Err(failed(host, Error::OriginDown, "its address is outside OUTBOUND_ALLOW")),
        };
        client.as_ref().map_err(Error::internal)
    }

    /// `target` is a path and query in place of the request's own.
    pub async fn forward(
        &self,
        host: &TenantHost,
        origin: &ProxyOrigin,
        target: Option<String>,
        request: &HttpRequest,
        payload: Payload,
        state: &State,
    ) -> Result<HttpResponse, Error> {
        let received = request.uri().path_and_query().map_or("/", |received| received.as_str());
        let public = client::root(request, state).with_host(host.name.clone());
        // Built from parts, so that no path can change which server is asked.
        let uri = Uri::builder()
            .scheme(if origin.address.is_https() { "https" } else { "http" })
            .authority(origin.address.authority())
            .path_and_query(target.as_deref().unwrap_or(received))
            .build()
            .map_err(|_| Error::Malformed("This address cannot be passed on.".to_owned()))?;

        let activity = Activity::new();
        let ((body, linger), tunnel) = match headers::wants_websocket(request) {
            true => ((Upload::default(), None), Some(payload)),
            false => (Upload::of(request, payload, &activity), None),
        };
        let mut outgoing = hyper::Request::new(body);
        *outgoing.method_mut() = request.method().as_str().parse().map_err(Error::internal)?;
        *outgoing.uri_mut() = uri;
        *outgoing.headers_mut() =
            headers::for_origin(request, host, &public, received, client::address(request, state))?;

        let mut answer = match activity.until_silent(self.client_for(host, origin)?.request(outgoing)).await {
            Some(Ok(answer)) => answer,
            Some(Err(cause)) => {
                OptionFuture::from(linger).await;
                return Err(unanswered(host, &cause));
            }
            None => return Err(failed(host, Error::OriginTimeout, "it took too long")),
        };
        let status = StatusCode::from_u16(answer.status().as_u16()).map_err(|_| Error::OriginDown)?;
        let mut response = HttpResponse::new(status);
        headers::for_visitor(answer.headers(), &mut response, &origin.address, &public);
        let body = match tunnel {
            Some(payload) if status == StatusCode::SWITCHING_PROTOCOLS => {
                let socket = upgrade::on(&mut answer).await.map_err(|cause| unanswered(host, &cause))?;
                headers::accept_websocket(&mut response);
                BoxBody::new(BodyStream::new(bodies::tunnel(payload, socket)))
            }
            _ => {
                let body = Download::new(answer, linger).await;
                // HTTP/1.0 has no chunks, and actix sends none once a WebSocket was asked for.
                if body.size() == BodySize::Stream
                    && (request.version() < Version::HTTP_11 || headers::wants_websocket(request))
                {
                    headers::end_by_closing(&mut response);
                }
                BoxBody::new(body)
            }
        };
        Ok(response.set_body(body))
    }
}
