use std::borrow::Cow;

use url::Url;

const MAX_BYTES: usize = 16_384;
const USUAL_SCHEMES: [&str; 6] = ["http", "https", "ftp", "mailto", "tel", "sms"];
const FORBIDDEN_SCHEMES: [&str; 5] = ["javascript", "data", "vbscript", "file", "blob"];

/// The schemes that a new destination may have: the usual ones, and the operator's own.
#[derive(Clone, Debug, Default)]
pub struct Schemes {
    extra: Vec<String>,
}

impl Schemes {
    pub fn with_extra<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let check = |name: &str| {
            let scheme = name.to_ascii_lowercase();
            if !is_scheme(&scheme) {
                Err(format!("has {name:?}, which is not a scheme name such as spotify"))
            } else if FORBIDDEN_SCHEMES.contains(&scheme.as_str()) {
                Err(format!("has {name:?}, which is never allowed"))
            } else {
                Ok(scheme)
            }
        };
        Ok(Self { extra: names.into_iter().map(check).collect::<Result<_, _>>()? })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        USUAL_SCHEMES.into_iter().chain(self.extra.iter().map(String::as_str))
    }
}

/// A URL that a visitor can be sent to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    text: String,
    url: Url,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DestinationError {
    #[error("Enter a URL to shorten.")]
    Empty,
    #[error("The URL is longer than the limit of 16,384 bytes.")]
    TooLong,
    #[error("The URL contains a line break or another control character.")]
    ControlCharacter,
    #[error("The URL contains a damaged character. Send it as UTF-8.")]
    Damaged,
    #[error("That is not a URL. Try one like https://example.com/page")]
    NotAUrl,
    #[error("That is not a valid URL: {0}.")]
    Malformed(url::ParseError),
    #[error("Links that start with '{scheme:.32}:' are not allowed. Use one of: {allowed}.")]
    Scheme { scheme: String, allowed: String },
    #[error("The URL has a user name or password before its host (an '@'), which is not allowed.")]
    Credentials,
    #[error("That URL belongs to this service. Enter the address that it leads to.")]
    OwnAddress,
}

impl Destination {
    pub fn parse(text: &str, schemes: &Schemes) -> Result<Self, DestinationError> {
        let text = text.trim();
        if text.is_empty() {
            return Err(DestinationError::Empty);
        }
        let text = with_scheme(text);
        if text.len() > MAX_BYTES {
            return Err(DestinationError::TooLong);
        }
        if text.contains(char::is_control) {
            return Err(DestinationError::ControlCharacter);
        }
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(DestinationError::Damaged);
        }
        let url = Url::parse(&text).map_err(|error| match error {
            url::ParseError::RelativeUrlWithoutBase => DestinationError::NotAUrl,
            error => DestinationError::Malformed(error),
        })?;
        if !schemes.names().any(|name| name == url.scheme()) {
            let allowed = schemes.names().collect::<Vec<_>>().join(", ");
            return Err(DestinationError::Scheme { scheme: url.scheme().to_owned(), allowed });
        }
        if USUAL_SCHEMES.contains(&url.scheme()) && text.len() == url.scheme().len() + 1 {
            return Err(DestinationError::NotAUrl);
        }
        Ok(Self { text: text.into_owned(), url })
    }

    /// The `Location` for a stored URL. The rules for new links are not applied again, since
    /// settings change and ufus had other rules; only what no browser should open is `None`.
    pub fn location_of(stored: &str) -> Option<String> {
        let url = Url::parse(&with_scheme(stored.trim())).ok()?;
        (!FORBIDDEN_SCHEMES.contains(&url.scheme())).then(|| url.into())
    }

    /// What the link stores and reports.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn has_credentials(&self) -> bool {
        !self.url.username().is_empty() || self.url.password().is_some()
    }
}

/// Puts `http://` before text that starts with a dotted host.
fn with_scheme(text: &str) -> Cow<'_, str> {
    let authority = text.split(['/', '\\', '?', '#']).next().unwrap_or(text);
    let host = match authority.split_once(':') {
        None => authority,
        Some((host, port)) if !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        Some(_) => return text.into(),
    };
    let has_inner_dot = !host.starts_with('.') && host.trim_end_matches('.').contains('.');
    if has_inner_dot && !host.contains(char::is_whitespace) {
        format!("http://{text}").into()
    } else {
        text.into()
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}
