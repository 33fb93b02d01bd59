//! Converts between a link's settings and the fields of its form.
//!
//! A posted form becomes the same input that the API takes, so both follow the same rules.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{
    rows::{RULES, VARIANTS},
    utm, variants,
};
use crate::{
    error::Error,
    links::LinkInput,
    model::{LinkSettings, Variant},
    support::json,
    web::dashboard::ui::form::Form,
};

/// The groups of fields that are saved together, each as the prefixes of its fields' names.
///
/// An edit saves only the groups that the user changed. So it does not undo a colleague's change, and
/// does not round a value that was set through the API.
const GROUPS: [&[&str]; 11] = [
    &["url", "utm_", "variants", "rules"],
    &["title"],
    &["tags"],
    &["external_id"],
    &["disabled"],
    &["redirect_status"],
    &["starts_at"],
    &["expires_at"],
    &["max_clicks"],
    &["fallback_url"],
    &["forward_query"],
];

/// The hidden field that has a digest of each group's values as the form first displayed them.
const DIGESTS_FIELD: &str = "seen";

/// Replaces the form's values with the link's settings.
pub fn fill(form: &mut Form, settings: &LinkSettings, zone: &TimeZone) {
    let local_time = |time: Timestamp| zone.to_datetime(time).strftime("%Y-%m-%dT%H:%M").to_string();
    form.pairs.clear();
    fill_destinations(form, settings);
    form.set_optional("title", settings.title.as_ref().map(|title| title.replace(char::is_control, " ")));
    form.set("tags", settings.tags.join(", "));
    form.set_optional("external_id", settings.external_id.as_ref());
    form.set_checked("disabled", !settings.enabled);
    form.set_checked("forward_query", settings.forward_query);
    form.set("redirect_status", settings.redirect_status.code());
    form.set_optional("starts_at", settings.starts_at.map(local_time));
    form.set_optional("expires_at", settings.expires_at.map(local_time));
    form.set_optional("max_clicks", settings.max_clicks);
    form.set_optional("fallback_url", settings.fallback_url.as_ref());
    form.set(DIGESTS_FIELD, GROUPS.map(|group| digest(form, group)).join(" "));
}

/// Fills in the destination, the UTM parameters, the variants and the rules.
fn fill_destinations(form: &mut Form, settings: &LinkSettings) {
    // A single variant gets every visitor, so the form displays it as the destination.
    let (destination, variants) = match &settings.variants[..] {
        [only] => (&only.url, &[][..]),
        variants => (&settings.url, variants),
    };
    let mut urls = vec![destination];
    urls.extend(settings.rules.iter().map(|rule| &rule.url));
    urls.extend(variants.iter().map(|variant| &variant.url));
    let common_utm = common_utm_parameters(urls);
    let without_common_utm =
        |url: &str| common_utm.iter().fold(url.to_owned(), |url, (key, _)| utm::set(&url, key, None));

    form.set("url", without_common_utm(destination));
    for (key, value) in &common_utm {
        form.set(key, value);
    }
    for (row, variant) in variants.iter().enumerate() {
        let has_own_url = row > 0 || variant.url != *destination;
        form.set_optional(VARIANTS.field(row, "url"), has_own_url.then(|| without_common_utm(&variant.url)));
        form.set_optional(VARIANTS.field(row, "name"), variant.name.as_ref());
        form.set(VARIANTS.field(row, "weight"), variant.weight);
    }
    for (row, rule) in settings.rules.iter().enumerate() {
        form.set(RULES.field(row, "url"), without_common_utm(&rule.url));
        form.set_optional(RULES.field(row, "os"), json!(rule.os).as_str());
        form.set_optional(RULES.field(row, "country"), rule.country.map(String::from));
        form.set_optional(
            RULES.field(row, "language"),
            rule.language.as_ref().map(|language| language.as_str()),
        );
    }
}

/// The UTM parameters that have the same value in every URL. The form has a field for each of them.
fn common_utm_parameters(mut urls: Vec<&String>) -> Vec<(&'static str, String)> {
    urls.retain(|url| utm::accepts_parameters(url));
    let common_value = |key| {
        let value = utm::get(urls.first()?, key)?;
        let fits_a_field = !value.is_empty() && !value.contains(char::is_control);
        let is_common = urls.iter().all(|url| utm::get(url, key).as_ref() == Some(&value));
        (fits_a_field && is_common).then_some((key, value))
    };
    utm::KEYS.into_iter().filter_map(common_value).collect()
}

/// Turns the posted form into the API's input. `saved_variants` are the variants that the link has now.
pub fn to_input(form: &mut Form, saved_variants: &[Variant], zone: &TimeZone) -> Result<LinkInput, Error> {
    let unchanged = unchanged_fields(form);
    let variant_count = if unchanged.contains(&VARIANTS.name) {
        0
    } else {
        variants::remove_unused_rows(form, saved_variants)?
    };
    let rule_count = RULES.retain(form, |form, row| !RULES.is_blank(form, row));

    let form = &*form;
    let fields = [
        ("url", json!(url_with_utm(form, "url"))),
        (
            "variants",
            variants::to_json(form, variant_count, saved_variants, |field| url_with_utm(form, field))?,
        ),
        ("rules", (0..rule_count).map(|row| rule_to_json(form, row)).collect::<Result<_, _>>()?),
        ("title", json!(form.given("title"))),
        ("tags", form.comma_separated("tags").collect()),
        ("external_id", json!(form.given("external_id"))),
        ("forward_query", json!(form.is_checked("forward_query"))),
        ("redirect_status", json!(form.number("redirect_status")?)),
        ("starts_at", json!(parse_time(form, "starts_at", zone)?)),
        ("expires_at", json!(parse_time(form, "expires_at", zone)?)),
        ("max_clicks", json!(form.number("max_clicks")?)),
        ("fallback_url", json!(form.given("fallback_url"))),
        ("domain", json!(form.given("domain"))),
        ("code", json!(form.given("code"))),
        ("code_length", json!(form.number("code_length")?)),
        ("reuse", json!(form.is_checked("reuse").then_some(true))),
    ];
    let changed = fields.into_iter().filter(|(name, _)| !unchanged.contains(name));
    let mut input: Map<_, _> = changed.map(|(name, value)| (name.to_owned(), value)).collect();
    if !unchanged.contains(&"disabled") {
        input.insert("enabled".to_owned(), json!(!form.is_checked("disabled")));
    }
    if !form.raw("password").is_empty() {
        input.insert("password".to_owned(), json!(form.raw("password")));
    } else if form.is_checked("remove_password") {
        input.insert("password".to_owned(), Value::Null);
    }
    json::parse(Value::Object(input).to_string().as_bytes())
}

/// The fields of every group whose values are still those that [`fill`] put into the form.
fn unchanged_fields(form: &Form) -> Vec<&'static str> {
    let mut unchanged = Vec::new();
    for (group, original_digest) in GROUPS.into_iter().zip(form.get(DIGESTS_FIELD).split(' ')) {
        if digest(form, group) == original_digest {
            unchanged.extend(group);
        }
    }
    unchanged
}

fn digest(form: &Form, group: &[&str]) -> String {
    let is_in_group = |name: &str| group.iter().any(|prefix| name.starts_with(prefix));
    let mut pairs: Vec<_> = form.pairs.iter().map(|(name, value)| (name, value.trim())).collect();
    pairs.retain(|(name, value)| is_in_group(name) && !value.is_empty());
    pairs.sort();
    hex::encode(&Sha256::digest(format!("{pairs:?}"))[..6])
}

/// The URL in a field, with the form's UTM parameters added to it.
fn url_with_utm(form: &Form, field: &str) -> String {
    let mut url = form.get(field).to_owned();
    for key in utm::KEYS {
        if let Some(value) = form.given(key) {
            url = utm::set(&url, key, Some(value));
        }
    }
    url
}

fn rule_to_json(form: &Form, row: usize) -> Result<Value, Error> {
    let os = RULES.value(form, row, "os");
    let country = RULES.value(form, row, "country");
    let language = RULES.value(form, row, "language");
    if os.is_none() && country.is_none() && language.is_none() {
        return Err(Error::invalid(
            RULES.field(row, "os"),
            "choose an operating system, a country or a language",
        ));
    }
    let url = url_with_utm(form, &RULES.field(row, "url"));
    Ok(json!({"url": url, "os": os, "country": country, "language": language}))
}

fn parse_time(form: &Form, field: &str, zone: &TimeZone) -> Result<Option<Timestamp>, Error> {
    let parse = |text: &str| text.parse::<DateTime>().and_then(|time| zone.to_timestamp(time));
    let time = form.given(field).map(parse).transpose();
    time.map_err(|_| Error::invalid(field, "must be a date and a time, such as 2030-01-31 09:00"))
}
