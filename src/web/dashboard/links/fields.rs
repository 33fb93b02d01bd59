//! Between a link and the fields of its form. The rules are the API's: the form becomes the same input.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{utm, variants};
use crate::{
    error::Error,
    links::{LinkInput, MAX_RULES, MAX_VARIANTS},
    model::{Link, Variant},
    support::json,
    web::dashboard::ui::form::Form,
};

/// A part of the form with a row for each item. Its fields are named as the API's errors name them.
pub(crate) struct Rows {
    pub name: &'static str,
    fields: &'static [&'static str],
    /// How many the form shows at least, and at most.
    least: usize,
    pub most: usize,
}

pub(crate) const VARIANTS: Rows =
    Rows { name: "variants", fields: &["url", "name", "weight"], least: 2, most: MAX_VARIANTS };
pub(crate) const RULES: Rows =
    Rows { name: "rules", fields: &["url", "os", "country", "language"], least: 1, most: MAX_RULES };

/// The fields that are saved together, by how their names start. An edit sends only the groups that
/// were touched, so it undoes no colleague's change and rounds nothing that the API set.
const DESTINATIONS: &[&str] = &["url", "utm_", "variants", "rules"];
const GROUPS: [&[&str]; 11] = [
    DESTINATIONS,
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

impl Rows {
    pub fn field(&self, row: impl std::fmt::Display, field: &str) -> String {
        format!("{}[{row}].{field}", self.name)
    }

    fn sent(&self, form: &Form) -> usize {
        (0..self.most).rfind(|row| form.has(&self.field(row, "url"))).map_or(0, |last| last + 1)
    }

    pub fn shown(&self, form: &Form) -> usize {
        (self.sent(form) + usize::from(form.get("add") == self.name)).clamp(self.least, self.most)
    }

    /// Moves the rows that stay to the front, so that their numbers are the API's, and counts them.
    pub fn retain(&self, form: &mut Form, stays: impl Fn(&Form, usize) -> bool) -> usize {
        let read =
            |row| self.fields.iter().map(|field| form.get(&self.field(row, field)).to_owned()).collect();
        let rows: Vec<Vec<String>> = (0..self.sent(form)).filter(|row| stays(form, *row)).map(read).collect();
        form.pairs.retain(|(name, _)| !name.starts_with(self.name));
        for (row, values) in rows.iter().enumerate() {
            self.fields.iter().zip(values).for_each(|(field, value)| form.set(self.field(row, field), value));
        }
        rows.len()
    }
}

fn digest(form: &Form, group: &[&str]) -> String {
    let is_in_group = |name: &str| group.iter().any(|start| name.starts_with(start));
    let mut pairs: Vec<_> = form.pairs.iter().map(|(name, value)| (name, value.trim())).collect();
    pairs.retain(|(name, value)| is_in_group(name) && !value.is_empty());
    pairs.sort();
    hex::encode(&Sha256::digest(format!("{pairs:?}"))[..6])
}

pub(crate) fn fill(form: &mut Form, link: &Link, zone: &TimeZone) {
    let details = &link.details;
    let options = &link.details.options;
    // A lone variant is no test: it is where the link leads.
    let (destination, variants) = match &options.variants[..] {
        [only] => (&only.url, &[][..]),
        variants => (&link.url, variants),
    };
    // A tag that every destination has goes to the builder's field.
    let urls = || [destination].into_iter().chain(options.alternatives()).filter(|url| utm::takes_tags(url));
    let shared = |key| {
        let first = utm::value(urls().next()?, key)
            .filter(|value| !value.is_empty() && !value.contains(char::is_control))?;
        urls().all(|url| utm::value(url, key).as_ref() == Some(&first)).then_some((key, first))
    };
    let tags: Vec<_> = utm::KEYS.into_iter().filter_map(shared).collect();
    let untagged = |url: &String| tags.iter().fold(url.clone(), |url, (key, _)| utm::set(&url, key, None));
    let local = |time: Timestamp| zone.to_datetime(time).strftime("%Y-%m-%dT%H:%M").to_string();

    form.pairs.clear();
    let mut set = |name: &str, value: Option<String>| form.set(name, value.unwrap_or_default());
    set("url", Some(untagged(destination)));
    tags.iter().for_each(|(key, value)| set(key, Some(value.clone())));
    set("title", details.title.as_ref().map(|title| title.replace(char::is_control, " ")));
    set("tags", Some(details.tags.join(", ")));
    set("external_id", details.external_id.clone());
    set("disabled", options.disabled.then(|| "on".to_owned()));
    set("forward_query", details.forward_query.then(|| "on".to_owned()));
    set("redirect_status", Some(options.status.code().to_string()));
    set("starts_at", options.starts_at.map(local));
    set("expires_at", link.expires_at.map(local));
    set("max_clicks", options.max_clicks.map(|cap| cap.to_string()));
    set("fallback_url", options.fallback_url.clone());
    for (row, variant) in variants.iter().enumerate() {
        let is_destination = row == 0 && variant.url == *destination;
        set(&VARIANTS.field(row, "url"), (!is_destination).then(|| untagged(&variant.url)));
        set(&VARIANTS.field(row, "name"), variant.name.clone());
        set(&VARIANTS.field(row, "weight"), Some(variant.weight.to_string()));
    }
    for (row, rule) in options.rules.iter().enumerate() {
        set(&RULES.field(row, "url"), Some(untagged(&rule.url)));
        set(&RULES.field(row, "os"), json!(rule.os).as_str().map(str::to_owned));
        set(&RULES.field(row, "country"), rule.country.map(String::from));
        set(
            &RULES.field(row, "language"),
            rule.language.as_ref().map(|language| language.as_str().to_owned()),
        );
    }
    form.set("seen", GROUPS.map(|group| digest(form, group)).join(" "));
}

/// `saved` are the variants that the link has now.
pub(crate) fn read(form: &mut Form, saved: &[Variant], zone: &TimeZone) -> Result<LinkInput, Error> {
    let seen = GROUPS.iter().zip(form.get("seen").split(' '));
    let untouched: Vec<_> =
        seen.filter(|(group, seen)| digest(form, group) == *seen).flat_map(|(group, _)| *group).collect();
    let variants = if untouched.contains(&&VARIANTS.name) { 0 } else { variants::settle(form, saved)? };
    let rules = RULES.retain(form, |form, row| {
        RULES.fields.iter().any(|field| form.given(&RULES.field(row, field)).is_some())
    });
    let form = &*form;
    let tagged = |name: &str| {
        let given = utm::KEYS.iter().filter_map(|key| Some((key, form.given(key)?)));
        given.fold(form.get(name).to_owned(), |url, (key, value)| utm::set(&url, key, Some(value)))
    };
    let time = |name: &str| {
        let parse = |text: &str| text.parse::<DateTime>().and_then(|time| zone.to_timestamp(time));
        form.given(name)
            .map(parse)
            .transpose()
            .map_err(|_| Error::invalid(name, "must be a date and a time, such as 2030-01-31 09:00"))
    };
    let rule = |row| {
        let given = |field| form.given(&RULES.field(row, field));
        let os = given("os");
        let country = given("country");
        let language = given("language");
        if os.or(country).or(language).is_none() {
            return Err(Error::invalid(RULES.field(row, "os"), "choose a system, a country or a language"));
        }
        Ok(
            json!({"url": tagged(&RULES.field(row, "url")), "os": os, "country": country, "language": language}),
        )
    };
    let fields = [
        ("url", json!(tagged("url"))),
        ("variants", variants::read(form, variants, saved, tagged)?),
        ("rules", (0..rules).map(rule).collect::<Result<_, _>>()?),
        ("title", json!(form.given("title"))),
        ("tags", form.items("tags").collect()),
        ("external_id", json!(form.given("external_id"))),
        ("disabled", json!(form.given("disabled").is_some())),
        ("forward_query", json!(form.given("forward_query").is_some())),
        ("redirect_status", json!(form.number("redirect_status")?)),
        ("starts_at", json!(time("starts_at")?)),
        ("expires_at", json!(time("expires_at")?)),
        ("max_clicks", json!(form.number("max_clicks")?)),
        ("fallback_url", json!(form.given("fallback_url"))),
        ("domain", json!(form.given("domain"))),
        ("code", json!(form.given("code"))),
        ("code_length", json!(form.number("code_length")?)),
        ("reuse", json!(form.given("reuse").map(|_| true))),
    ];

    let touched = fields.into_iter().filter(|(name, _)| !untouched.contains(&name));
    let mut fields: Map<_, _> = touched.map(|(name, value)| (name.to_owned(), value)).collect();
    if let Some(disabled) = fields.remove("disabled") {
        fields.insert("enabled".to_owned(), json!(disabled == false));
    }
    if !form.raw("password").is_empty() {
        fields.insert("password".to_owned(), json!(form.raw("password")));
    } else if form.given("remove_password").is_some() {
        fields.insert("password".to_owned(), Value::Null);
    }
    json::parse(Value::Object(fields).to_string().as_bytes())
}
