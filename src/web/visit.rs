//! Following a short link: the hot path.

use actix_web::{
    HttpRequest, HttpResponse,
    dev::RequestHead,
    http::{
        Method, StatusCode,
        header::{CACHE_CONTROL, HeaderName, HeaderValue, LOCATION},
    },
};

use super::{State, client, pages};
use crate::{
    clicks::WorkerTally,
    error::Error,
    links::HeldLink,
    model::{Code, DomainId, Site},
};

const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");

/// The standard header, and those that older browsers send.
static PURPOSE_HEADERS: [HeaderName; 4] = [
    HeaderName::from_static("sec-purpose"),
    HeaderName::from_static("purpose"),
    HeaderName::from_static("x-purpose"),
    HeaderName::from_static("x-moz"),
];

/// Answers when the path is exactly the code of a link in memory. No I/O, no allocation of ours.
pub(super) fn answer_warm(head: &RequestHead, state: &State, tally: &WorkerTally) -> Option<HttpResponse> {
    let path = client::path(head);
    if !matches!(state.links.sites().site(client::host(head)), Site::Root | Site::Alias)
        || Code::is_product_path(path)
    {
        return None;
    }
    let link = state.links.cache().warm(DomainId::ROOT, path)?;
    follow(head, &link, tally).ok()
}

/// Answers any visit, asking the store if need be.
pub(super) async fn answer(request: &HttpRequest, state: &State, tally: &WorkerTally) -> HttpResponse {
    let head = request.head();
    let path = client::path(head);
    let outcome = async {
        match ["+", "%2B", "%2b"].into_iter().find_map(|plus| path.strip_suffix(plus)) {
            Some(path) => {
                check_method(head)?;
                pages::preview(request, state, path).await
            }
            None => follow(head, &*state.links.find(DomainId::ROOT, path).await?, tally),
        }
    };
    outcome.await.unwrap_or_else(|error| pages::notice(&error))
}

fn follow(head: &RequestHead, link: &HeldLink, tally: &WorkerTally) -> Result<HttpResponse, Error> {
    check_method(head)?;
    let location = HeaderValue::from_maybe_shared(link.location()?.clone()).map_err(|_| Error::Unopenable)?;
    let mut response = HttpResponse::new(StatusCode::FOUND);
    response.headers_mut().insert(CACHE_CONTROL, NO_STORE);
    // A browser would reuse a prefetched redirect, and the real click would never reach us.
    if is_prefetch(head) {
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        return Ok(response);
    }
    if head.method == Method::GET {
        tally.count(&link.target);
    }
    response.headers_mut().insert(LOCATION, location);
    Ok(response)
}

fn check_method(head: &RequestHead) -> Result<(), Error> {
    match head.method {
        Method::GET | Method::HEAD => Ok(()),
        _ => Err(Error::WrongMethod { allowed: "GET, HEAD" }),
    }
}

fn is_prefetch(head: &RequestHead) -> bool {
    let purposes = PURPOSE_HEADERS.iter().filter_map(|name| head.headers.get(name)?.to_str().ok());
    purposes
        .flat_map(|purpose| purpose.split([';', ',']))
        .any(|token| token.trim().eq_ignore_ascii_case("prefetch"))
}
