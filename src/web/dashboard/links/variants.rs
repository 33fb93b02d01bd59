//! The A/B test in a link's form. Its first row has no address while it follows the destination.

use serde_json::{Value, json};

use super::{fields::VARIANTS, utm};
use crate::{error::Error, model::Variant, web::dashboard::ui::form::Form};

/// The row that stays when the test is ended.
pub(crate) const KEEP: &str = "variants_keep";
const USUAL_WEIGHT: u64 = 50;

fn cell<'a>(form: &'a Form, row: usize, field: &str) -> Option<&'a str> {
    form.given(&VARIANTS.field(row, field))
}

/// For [`KEEP`].
pub(crate) fn endings(form: &Form) -> Vec<(String, String)> {
    let rows = (0..VARIANTS.shown(form)).filter(|row| *row == 0 || cell(form, *row, "url").is_some());
    let ending = |row: usize| {
        let name = cell(form, row, "name").map(|name| format!(" ({name})")).unwrap_or_default();
        (row.to_string(), format!("End it, and keep variant {}{name}", row + 1))
    };
    [(String::new(), "Go on testing".to_owned())].into_iter().chain(rows.map(ending)).collect()
}

/// Leaves the rows that are in the test, and counts them. The last side of a test becomes the destination.
pub(crate) fn settle(form: &mut Form, saved: &[Variant]) -> Result<usize, Error> {
    let kept = form.number(KEEP)?;
    // A new name with no address is a slip, which is refused, and no removal.
    let is_new = |name: &str| saved.iter().all(|variant| variant.label() != name);
    let rows = VARIANTS.retain(form, |form, row| match kept {
        Some(kept) => row as u64 == kept,
        None if cell(form, row, "weight") == Some("0") => false,
        None => row == 0 || cell(form, row, "url").is_some() || cell(form, row, "name").is_some_and(is_new),
    });
    if cell(form, 0, "url") == form.given("url") {
        form.set(VARIANTS.field(0, "url"), "");
    }
    if rows > 1 {
        return Ok(rows);
    }
    if let Some(url) = cell(form, 0, "url").map(str::to_owned) {
        if saved.len() < 2 {
            form.set(VARIANTS.field(1, "url"), "");
            return Err(Error::invalid(VARIANTS.field(1, "url"), "a test needs a second page"));
        }
        form.set("url", url);
    }
    Ok(VARIANTS.retain(form, |_, _| false))
}

/// The rows as the API takes them. Results go by name, so each new variant gets one of its own.
pub(crate) fn read(
    form: &Form,
    rows: usize,
    saved: &[Variant],
    tagged: impl Fn(&str) -> String,
) -> Result<Value, Error> {
    let typed: Vec<_> = (0..rows).map(|row| cell(form, row, "name")).collect();
    let mut letters = ('A'..='Z').map(String::from).filter(|letter| {
        !typed.contains(&Some(letter)) && saved.iter().all(|variant| variant.label() != letter)
    });
    let mut labels = Vec::new();
    let variant = |row: usize| {
        let follows_destination = row == 0 && cell(form, row, "url").is_none();
        let url = tagged(&if follows_destination { "url".to_owned() } else { VARIANTS.field(row, "url") });
        // A saved variant keeps its label, and so its results, unless another has that label too.
        let known = saved.iter().find(|variant| {
            utm::stripped(&variant.url) == utm::stripped(&url)
                && saved.iter().filter(|other| other.label() == variant.label()).count() == 1
                && !typed.contains(&Some(variant.label()))
                && !labels.contains(&variant.label())
        });
        let name = match (typed[row], known) {
            (Some(_), _) if typed[..row].contains(&typed[row]) => {
                return Err(Error::invalid(VARIANTS.field(row, "name"), "another variant has this name"));
            }
            (Some(name), _) => Some(name.to_owned()),
            (None, Some(variant)) => {
                labels.push(variant.label());
                variant.name.clone()
            }
            (None, None) => letters.next(),
        };
        let weight = form.number(&VARIANTS.field(row, "weight"))?.unwrap_or(USUAL_WEIGHT);
        Ok(json!({"url": url, "name": name, "weight": weight}))
    };
    (0..rows).map(variant).collect()
}
