//! Prepares a report's lists for the stats page: the ranked cards, and the results of an A/B test.

use crate::{
    model::{Country, Variant},
    stats::{Breakdown, Report},
    web::dashboard::{links::utm, ui::text},
};

/// One of a report's lists, such as its clicks by country.
pub struct List<'a> {
    /// The name of the list's section in the CSV file.
    pub key: &'static str,
    title: &'static str,
    pub counts: &'a Breakdown,
}

pub fn lists(report: &Report) -> [List<'_>; 6] {
    let lists = &report.lists;
    [
        List { key: "referrers", title: "Referrers", counts: &lists.referrers },
        List { key: "countries", title: "Countries", counts: &lists.countries },
        List { key: "devices", title: "Devices", counts: &lists.devices },
        List { key: "browsers", title: "Browsers", counts: &lists.browsers },
        List { key: "systems", title: "Operating systems", counts: &lists.systems },
        List { key: "sources", title: "Sources", counts: &lists.sources },
    ]
}

pub struct Card {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    /// The flag emoji, if `name` is a country code. The page's script replaces the code with the country's name.
    pub flag: Option<String>,
    /// The page that the row links to.
    pub path: Option<String>,
    pub clicks: u64,
    pub percent_of_total: f64,
    /// The width of the row's bar, as a percentage of the longest bar.
    pub bar_width: f64,
}

impl Card {
    /// `rows` must be sorted by clicks, the most first.
    pub fn new(title: &'static str, total_clicks: u64, mut rows: Vec<Row>) -> Self {
        let most_clicks = rows.first().map_or(0, |row| row.clicks);
        for row in &mut rows {
            row.percent_of_total = text::percent(row.clicks, total_clicks);
            row.bar_width = text::percent(row.clicks, most_clicks);
        }
        Self { title, rows }
    }

    pub fn from_list(list: &List) -> Self {
        let Breakdown(counts) = list.counts;
        let row = |(name, clicks): &(String, u64)| Row {
            name: display_name(list.key, name),
            flag: Country::parse(name).ok().filter(|_| list.key == "countries").map(flag_emoji),
            clicks: *clicks,
            ..Row::default()
        };
        Self::new(list.title, counts.iter().map(|(_, clicks)| clicks).sum(), counts.iter().map(row).collect())
    }
}

/// The name depends on the list, because a referrer's host could be a word such as `qr` too.
fn display_name(list_key: &str, name: &str) -> String {
    match (list_key, name) {
        ("sources", "qr") => "QR code".to_owned(),
        ("sources" | "devices", _) | (_, "direct" | "unknown" | "other") => text::capitalized(name),
        _ => name.to_owned(),
    }
}

/// A flag emoji is the country code, written in Unicode's regional indicator letters.
fn flag_emoji(country: Country) -> String {
    const REGIONAL_INDICATOR_A: u32 = 0x1f1e6;
    let letters = country.as_str().bytes();
    letters.filter_map(|letter| char::from_u32(REGIONAL_INDICATOR_A + u32::from(letter - b'A'))).collect()
}

/// The clicks that were counted under one variant name. The API lets several variants have the same name.
#[derive(Default)]
pub struct VariantResult {
    pub name: String,
    /// The URL of each variant with this name, and the percentage of visitors that its weight gives it.
    /// It is empty if the link no longer has such a variant.
    pub destinations: Vec<(String, f64)>,
    pub clicks: u64,
    pub percent_of_total: f64,
}

/// The results of the link's variants in their order, and then of those that it had earlier in the period.
pub fn variant_results(variants: &[Variant], Breakdown(counts): &Breakdown) -> Vec<VariantResult> {
    let total_clicks = counts.iter().map(|(_, clicks)| clicks).sum();
    let total_weight = variants.iter().map(|variant| u64::from(variant.weight)).sum();
    let mut results = Vec::new();
    for variant in variants {
        let planned_percent = text::percent(variant.weight.into(), total_weight);
        find_or_add(&mut results, variant.label()).destinations.push((variant.url.clone(), planned_percent));
    }
    for (counted_name, clicks) in counts {
        let name = variant_counted_as(variants, counted_name).map_or(counted_name.as_str(), Variant::label);
        let result = find_or_add(&mut results, name);
        result.clicks += clicks;
        result.percent_of_total = text::percent(result.clicks, total_clicks);
    }
    results
}

/// A variant without a name is counted under its URL. It is still the same variant after its UTM
/// parameters have changed.
fn variant_counted_as<'a>(variants: &'a [Variant], counted_name: &str) -> Option<&'a Variant> {
    variants.iter().find(|variant| variant.label() == counted_name).or_else(|| {
        let mut unnamed = variants.iter().filter(|variant| variant.name.as_deref().is_none_or(str::is_empty));
        unnamed.find(|variant| utm::remove_all(variant.label()) == utm::remove_all(counted_name))
    })
}

fn find_or_add<'a>(results: &'a mut Vec<VariantResult>, name: &str) -> &'a mut VariantResult {
    let index = results.iter().position(|result| result.name == name).unwrap_or_else(|| {
        results.push(VariantResult { name: name.to_owned(), ..VariantResult::default() });
        results.len() - 1
    });
    &mut results[index]
}
