//! "Try a path": explains what a visitor would get for a path on a custom domain.

use crate::{
    error::Error,
    maps::{Action, Map},
    model::path,
    visits::Route,
    web::dashboard::access::WorkspaceRequest,
};

pub struct Explanation {
    pub sentence: String,
    /// The URL or path that completes the sentence.
    pub target: Option<String>,
}

/// Routes the path as a real visit would be routed, so short links and the origin count too.
pub async fn explain(
    request: &WorkspaceRequest,
    map: &Map<'_>,
    typed_url: &str,
) -> Result<Explanation, Error> {
    let path_and_query = format!("/{}", path::escape(map.strip_own_host(typed_url)).trim_start_matches('/'));
    let (path, query) = path::split(&path_and_query);
    let settings = request.domain().await?.settings;
    let origin = settings.origin.map(|origin| origin.address.to_string());
    let fallback_url = settings.root_url.filter(|_| path == "/").or(settings.not_found_url);
    let explanation = |sentence: &str, target| Explanation { sentence: sentence.to_owned(), target };

    Ok(match request.state.visits.route(map.domain, path, query).await {
        Route::Link => explanation("This path is a short link.", None),
        Route::Map(Action::Gone) => explanation("This path answers 410 Gone.", None),
        Route::Map(Action::Redirect { status, location }) => explanation(
            &format!("This path is redirected with {status} to:"),
            Some(String::from_utf8_lossy(&location).into_owned()),
        ),
        Route::Map(Action::Rewrite(target)) => match origin {
            Some(origin) => explanation(
                "This path belongs to an entity. The visitor's address bar does not change, and the page is loaded from:",
                Some(origin + &target),
            ),
            None => explanation(
                "This path belongs to an entity. The domain has no origin, so the path works only in an app \
                 that reads this URL map. The app rewrites it to:",
                Some(target),
            ),
        },
        Route::Unmatched(Some(error)) => return Err(error.into()),
        Route::Unmatched(None) => match (origin, fallback_url) {
            (Some(origin), _) => explanation(
                "This path is not in the URL map, so the request is forwarded to the origin:",
                Some(origin + &path_and_query),
            ),
            (None, Some(url)) => explanation(
                "This path is not in the URL map, so the domain's settings redirect it to:",
                Some(url),
            ),
            (None, None) => {
                explanation("This path is not in the URL map, so it answers 404 Not Found.", None)
            }
        },
    })
}
