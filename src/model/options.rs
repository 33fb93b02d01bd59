//! The options that make a link more than a plain redirect.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Stored, UnknownFields, is_default};

/// A plain link has every option at its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub banned: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub status: RedirectStatus,
    #[serde(skip_serializing_if = "is_default")]
    pub starts_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_clicks: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub password_hash: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub fallback_url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub variants: Vec<Stored<Variant>>,
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Vec<Stored<Rule>>,
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl Options {
    /// Whether the link has a password or a click cap. The destination of such a link must stay hidden.
    pub fn has_password_or_cap(&self) -> bool {
        self.password_hash.is_some() || self.max_clicks.is_some()
    }

    /// The URLs of the rules and then of the variants.
    pub fn rule_and_variant_urls(&self) -> impl Iterator<Item = &String> {
        self.rules.iter().map(|rule| &rule.url).chain(self.variants.iter().map(|variant| &variant.url))
    }

    pub fn varies_by_visitor(&self) -> bool {
        !self.rules.is_empty() || !self.variants.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u16")]
pub struct RedirectStatus(u16);

impl RedirectStatus {
    pub const ALL: [u16; 4] = [301, 302, 307, 308];

    pub fn code(self) -> u16 {
        self.0
    }

    pub fn is_permanent(self) -> bool {
        matches!(self.0, 301 | 308)
    }

    pub fn keeps_method(self) -> bool {
        matches!(self.0, 307 | 308)
    }
}

impl Default for RedirectStatus {
    fn default() -> Self {
        Self(302)
    }
}

impl TryFrom<u16> for RedirectStatus {
    type Error = &'static str;

    fn try_from(code: u16) -> Result<Self, Self::Error> {
        if Self::ALL.contains(&code) { Ok(Self(code)) } else { Err("must be 301, 302, 307 or 308") }
    }
}

/// One of the destinations of an A/B test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    #[schema(example = "https://example.com/a")]
    pub url: String,
    /// The variant's share of the visitors is this weight divided by the sum of all weights.
    #[schema(minimum = 1, maximum = 1_000_000, example = 50)]
    pub weight: u32,
    #[schema(max_length = 64)]
    pub name: Option<String>,
}

impl Variant {
    /// The variant's label in the stats: its name, or else the start of its URL.
    pub fn label(&self) -> &str {
        let name = self.name.as_deref().filter(|name| !name.is_empty());
        name.unwrap_or(&self.url[..self.url.floor_char_boundary(200)])
    }
}

/// A rule sends the visitors who match all of its conditions to its URL. It needs at least one condition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[schema(example = "https://example.com/ios")]
    pub url: String,
    pub os: Option<Os>,
    #[schema(value_type = Option<String>, pattern = "^[A-Za-z]{2}$", example = "CH")]
    pub country: Option<Country>,
    /// Matches the visitor's preferred language. `de` also matches `de-CH`.
    #[schema(value_type = Option<String>, pattern = "^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8}){0,3}$", example = "de")]
    pub language: Option<Language>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Ios,
    Android,
    Windows,
    Macos,
    Linux,
}

/// An ISO 3166 alpha-2 country code, in upper case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Country([u8; 2]);

impl Country {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let letters = <[u8; 2]>::try_from(text.as_bytes()).unwrap_or_default();
        match letters.map(|byte| byte.to_ascii_uppercase()) {
            [b'U', b'K'] => Err("must be GB for the United Kingdom, not UK"),
            // Cloudflare sends `XX` when it does not know the country.
            [b'X', b'X'] => Err("cannot be XX, which stands for an unknown country"),
            code @ [b'A'..=b'Z', b'A'..=b'Z'] => Ok(Self(code)),
            _ => Err("must be a two-letter country code such as CH"),
        }
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl TryFrom<String> for Country {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text)
    }
}

impl From<Country> for String {
    fn from(country: Country) -> Self {
        country.as_str().to_owned()
    }
}

/// A language tag such as `de` or `pt-BR`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Language(String);

impl Language {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `tag` is this language or a regional form of it, as `de-CH` is of `de`.
    pub fn covers(&self, tag: &str) -> bool {
        let Some((start, rest)) = tag.split_at_checked(self.0.len()) else {
            return false;
        };
        start.eq_ignore_ascii_case(&self.0) && (rest.is_empty() || rest.starts_with('-'))
    }
}

impl TryFrom<String> for Language {
    type Error = &'static str;

    fn try_from(tag: String) -> Result<Self, Self::Error> {
        let is_valid = tag.split('-').enumerate().all(|(index, part)| match index {
            0 => (2..=3).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphabetic()),
            1..=3 => (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            _ => false,
        });
        if is_valid { Ok(Self(tag)) } else { Err("must be a language tag such as de or pt-BR") }
    }
}
