//! The fields that a workspace's link is written with, and the rule for each.

use std::{fmt::Display, ops::RangeInclusive};

use jiff::Timestamp;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

use super::Links;
use crate::{
    error::Error,
    model::{Code, Host, Lifetime, Link, Origin, RedirectStatus, Rule, Variant, now, to_milliseconds},
    support::{
        json::{AtMost, Object, Patch, patch},
        password::HashPermit,
    },
};

/// The largest whole number that JavaScript keeps exact.
const MAX_CAP: u64 = (1 << 53) - 1;
pub const MAX_VARIANTS: usize = 10;
pub const MAX_RULES: usize = 50;

/// The fields of a link that can be written.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"url": "https://example.com/spring", "title": "Spring sale", "tags": ["print"]}))]
pub struct LinkInput {
    /// The destination, up to 16,384 bytes. A new link needs it.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = String, required = false, min_length = 1)]
    pub url: Patch<String>,
    /// A custom code. It cannot be changed later.
    #[schema(min_length = 1, max_length = 128)]
    pub code: Option<String>,
    /// In place of `code`: a random code of this many characters.
    #[schema(minimum = 8, maximum = 32)]
    pub code_length: Option<usize>,
    /// The root (the default), the workspace's own host, or one of its verified domains. It cannot be changed later.
    pub domain: Option<String>,
    /// Answer with the workspace's plain link to this URL on this domain, if there is one. Only for a
    /// new link that is itself plain and has no `code`, `code_length` or `external_id`.
    pub reuse: Option<bool>,
    /// Your own id, unique in the workspace. Sending it again with the same `url` answers with the same link.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 255)]
    pub external_id: Patch<String>,
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, max_length = 500)]
    pub title: Patch<String>,
    /// Each of 1 to 64 characters.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<Vec<String>>, max_items = 20)]
    pub tags: Patch<AtMost<String, 20>>,
    /// A link that is not enabled answers 410. Default: true.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<bool>)]
    pub enabled: Patch<bool>,
    /// 301, 302 (the default), 307 or 308.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<u16>)]
    pub redirect_status: Patch<RedirectStatus>,
    /// Until then the link answers as if it did not exist.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Patch<String>,
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Patch<String>,
    /// In place of `expires_at`: seconds from now.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 3_153_600_000_u32)]
    pub expires_in: Patch<u32>,
    /// The link ends when `clicks` reaches this.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<u64>, minimum = 1)]
    pub max_clicks: Patch<u64>,
    /// Visitors must type it first. Only its hash is stored.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    pub password: Patch<String>,
    /// Where visitors go once the link is expired, disabled or used up.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<String>)]
    pub fallback_url: Patch<String>,
    /// Add the visit's query to the destination. Default: true.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<bool>)]
    pub forward_query: Patch<bool>,
    /// Split the visitors that no rule matches, in place of `url`.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<Vec<Variant>>, max_items = 10)]
    pub variants: Patch<AtMost<Object<Variant>, MAX_VARIANTS>>,
    /// Tried in order.
    #[serde(default, deserialize_with = "patch")]
    #[schema(value_type = Option<Vec<Rule>>, max_items = 50)]
    pub rules: Patch<AtMost<Object<Rule>, MAX_RULES>>,
}

impl LinkInput {
    pub(super) fn parsed_code(&self) -> Result<Option<Code>, Error> {
        self.code.as_deref().map(Code::parse).transpose().map_err(|error| Error::invalid("code", error))
    }

    pub(super) fn parsed_domain(&self) -> Result<Option<Host>, Error> {
        self.domain.as_deref().map(Host::parse).transpose().map_err(|error| Error::invalid("domain", error))
    }

    /// Apart from the other fields, since it is slow and need not be repeated.
    pub(super) async fn password_hash(&self) -> Result<Patch<String>, Error> {
        let Some(Some(password)) = &self.password else {
            return Ok(self.password.clone());
        };
        text("password", password, 1..=256)?;
        Ok(Some(Some(HashPermit::wait().await?.hash(password.clone()).await?)))
    }
}

impl Links {
    /// Checks the fields that were sent, but the password, and sets them on `link`, which is at `host`.
    pub(super) fn apply(
        &self,
        input: &LinkInput,
        link: &mut Link,
        host: &Host,
        root: &Origin,
    ) -> Result<(), Error> {
        let code = link.key.code.clone();
        let url = |field: &dyn Display, text: &str| {
            let destination =
                self.tenants.destination(text, root).map_err(|error| Error::invalid(field, error))?;
            let path = destination.url().path().strip_prefix('/').unwrap_or("");
            if Host::of(destination.url()).as_ref() == Some(host)
                && Code::candidates_for_path(path).contains(&code)
            {
                return Err(Error::invalid(field, "is this link's own address"));
            }
            Ok(destination.text().to_owned())
        };
        let details = &mut link.details;
        let lifetime = |seconds: &u32| Lifetime::parse(&seconds.to_string());
        let options = &mut details.options;

        match &input.url {
            Some(Some(text)) => link.url = url(&"url", text)?,
            None if !link.url.is_empty() => {}
            _ => return Err(Error::invalid("url", "is required")),
        }
        set(&mut details.external_id, &input.external_id, |id| text("external_id", id, 1..=255).map(Some))?;
        set(&mut details.title, &input.title, |title| {
            text("title", &title.replace(['\t', '\n', '\r'], " "), 0..=500)?;
            Ok(Some(title.clone()))
        })?;
        set(&mut details.tags, &input.tags, |AtMost(all)| tags(all))?;
        details.forward_query =
            input.forward_query.map_or(details.forward_query, |sent| sent.unwrap_or(true));

        set(&mut options.disabled, &input.enabled, |enabled| Ok(!enabled))?;
        set(&mut options.status, &input.redirect_status, |status| Ok(*status))?;
        set(&mut options.max_clicks, &input.max_clicks, |cap| {
            within("max_clicks", *cap, 1..=MAX_CAP).map(Some)
        })?;
        set(&mut options.fallback_url, &input.fallback_url, |text| url(&"fallback_url", text).map(Some))?;
        set(&mut options.variants, &input.variants, |AtMost(all)| {
            let variant = |(n, Object(variant)): (usize, &Object<Variant>)| {
                Ok(Variant {
                    url: url(&format_args!("variants[{n}].url"), &variant.url)?,
                    weight: within(format_args!("variants[{n}].weight"), variant.weight, 1..=1_000_000)?,
                    name: variant
                        .name
                        .as_ref()
                        .map(|name| text(format_args!("variants[{n}].name"), name, 0..=64))
                        .transpose()?,
                })
            };
            all.iter().enumerate().map(variant).collect()
        })?;
        set(&mut options.rules, &input.rules, |AtMost(all)| {
            let rule = |(n, Object(rule)): (usize, &Object<Rule>)| match rule {
                Rule { os: None, country: None, language: None, .. } => Err(Error::invalid(
                    format_args!("rules[{n}]"),
                    "needs at least one of os, country and language",
                )),
                _ => Ok(Rule { url: url(&format_args!("rules[{n}].url"), &rule.url)?, ..rule.clone() }),
            };
            all.iter().enumerate().map(rule).collect()
        })?;

        set(&mut options.starts_at, &input.starts_at, |text| time("starts_at", text).map(Some))?;
        match (&input.expires_at, &input.expires_in) {
            (Some(Some(_)), Some(Some(_))) => {
                return Err(Error::invalid("expires_in", "cannot be sent with expires_at"));
            }
            (Some(Some(text)), _) => link.expires_at = Some(time("expires_at", text)?),
            (_, Some(Some(seconds))) => {
                link.expires_at =
                    Some(lifetime(seconds).map_err(|error| Error::invalid("expires_in", error))?.end(now()));
            }
            (Some(None), _) | (_, Some(None)) => link.expires_at = None,
            (None, None) => {}
        }
        if options.starts_at.zip(link.expires_at).is_some_and(|(start, end)| start >= end) {
            return Err(Error::invalid("starts_at", "must be before the link expires"));
        }
        Ok(())
    }
}

/// `null` puts a field back to its default.
fn set<T: Default, V>(
    field: &mut T,
    sent: &Patch<V>,
    check: impl FnOnce(&V) -> Result<T, Error>,
) -> Result<(), Error> {
    if let Some(value) = sent {
        *field = value.as_ref().map(check).transpose()?.unwrap_or_default();
    }
    Ok(())
}

pub(super) fn within<T: PartialOrd + Display>(
    field: impl Display,
    number: T,
    range: RangeInclusive<T>,
) -> Result<T, Error> {
    if range.contains(&number) {
        Ok(number)
    } else {
        Err(Error::invalid(field, format_args!("must be from {} to {}", range.start(), range.end())))
    }
}

fn text(field: impl Display, text: &str, length: RangeInclusive<usize>) -> Result<String, Error> {
    if !length.contains(&text.chars().count()) {
        return Err(Error::invalid(
            field,
            format_args!("must have {} to {} characters", length.start(), length.end()),
        ));
    }
    if text.contains(char::is_control) {
        return Err(Error::invalid(field, "cannot contain control characters"));
    }
    Ok(text.to_owned())
}

fn tags(sent: &[String]) -> Result<Vec<String>, Error> {
    let mut tags = Vec::new();
    for (n, tag) in sent.iter().enumerate() {
        let tag = text(format_args!("tags[{n}]"), &tag.trim().nfc().collect::<String>(), 1..=64)?;
        if !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    Ok(tags)
}

fn time(field: &str, text: &str) -> Result<Timestamp, Error> {
    let time = text.parse().ok().filter(|time| *time >= Timestamp::UNIX_EPOCH).map(to_milliseconds);
    time.ok_or_else(|| {
        Error::invalid(
            field,
            "must be a time with an offset, such as 2030-01-31T09:00:00Z, from 1970 to 9999-12-30",
        )
    })
}
