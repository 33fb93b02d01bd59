//! What answers a path on a custom domain: a short link, the URL map, or the site behind it.

use tokio::time::{Instant, timeout_at};

use super::Visits;
use crate::{
    error::Error,
    links::Visibility,
    maps::Action,
    model::{Code, DomainId, LinkKey},
    store::StoreError,
};

#[derive(Debug)]
pub enum Route {
    Link,
    Map(Action),
    /// With the store's failure, if the path may yet be a link or in the map.
    Elsewhere(Option<StoreError>),
}

impl Visits {
    /// The hot path for a map, once no link in memory has answered.
    pub fn warm_action(&self, domain: DomainId, path: &str, query: &str) -> Option<Action> {
        let cache = self.links.cache();
        let code = path.strip_prefix('/')?;
        let is_no_link = cache.is_known_missing(domain, code)
            || Code::exact(code).is_none_or(|code| cache.is_known_missing(domain, code.as_str()));
        self.maps.resolve_warm(domain, path, query).filter(|_| is_no_link)?
    }

    /// An exact link comes before the map, and a forgiving one after it.
    pub async fn route(&self, domain: DomainId, path: &str, query: &str) -> Route {
        let deadline = Instant::now() + self.links.cache().patience();
        let rest = path.strip_prefix('/').unwrap_or("");
        let mut doubt = None;
        let mut may_be_a_link = false;
        if let Some(code) = Code::exact(rest) {
            let key = LinkKey { domain, code };
            match self.links.visibility(&key, deadline).await {
                Ok(Visibility::Visible) => return Route::Link,
                Ok(_) => {}
                Err(error) => (doubt, may_be_a_link) = (Some(error), !self.links.cache().was_missing(&key)),
            }
        }
        match timeout_at(deadline, self.maps.resolve(domain, path, query)).await {
            // A wildcard must not take the visitors of a link that cannot be looked up.
            Ok(Ok(Some(action))) if !may_be_a_link || matches!(action, Action::Rewrite(_)) => {
                return Route::Map(action);
            }
            Ok(Ok(_)) => {}
            Ok(Err(Error::Store(error))) => doubt = Some(error),
            Ok(Err(_)) | Err(_) => doubt = Some(StoreError::timed_out()),
        }
        for code in Code::candidates_for_path(Code::previewed(rest).unwrap_or(rest)) {
            let key = LinkKey { domain, code };
            match self.links.visibility(&key, deadline).await {
                Ok(Visibility::Visible) => return Route::Link,
                Ok(Visibility::Hidden) => break,
                Ok(Visibility::Unused) => {}
                Err(error) if self.links.cache().was_missing(&key) => doubt = Some(error),
                Err(error) => return Route::Elsewhere(Some(error)),
            }
        }
        Route::Elsewhere(doubt)
    }
}
