//! A report's lists as the page of the stats draws them: ranked cards, and the sides of an A/B test.

use crate::{
    model::{Country, Variant},
    stats::{Counts, Report},
    web::dashboard::{links::utm, ui::text},
};

/// The variants of an A/B test that are counted under one name. The API lets several share it.
#[derive(Default)]
pub(crate) struct Side {
    pub name: String,
    /// Where each leads and its planned share; empty if it was removed from the link.
    pub settings: Vec<(String, f64)>,
    pub clicks: u64,
    pub share: f64,
}

pub(crate) struct Card {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

#[derive(Default)]
pub(crate) struct Row {
    pub name: String,
    /// The name is a country's code, which the page's script spells out.
    pub flag: Option<String>,
    pub path: Option<String>,
    pub clicks: u64,
    /// Of all clicks, and of the largest row's.
    pub share: f64,
    pub width: f64,
}

impl Card {
    pub fn new(title: &'static str, total: u64, rows: impl Iterator<Item = Row>) -> Self {
        let mut rows: Vec<_> = rows.collect();
        let largest = rows.first().map_or(0, |row| row.clicks);
        for row in &mut rows {
            (row.share, row.width) = (text::percent(row.clicks, total), text::percent(row.clicks, largest));
        }
        Self { title, rows }
    }

    pub fn of_list(title: &'static str, Counts(counts): &Counts) -> Self {
        let flag = |country: Country| {
            country
                .as_str()
                .bytes()
                .filter_map(|letter| char::from_u32(0x1f1e6 + u32::from(letter - b'A')))
                .collect()
        };
        let row = |(name, clicks): &(String, u64)| Row {
            flag: Country::parse(name).ok().filter(|_| title == "Countries").map(flag),
            // A referrer's host can be any of our words.
            name: match (title, name.as_str()) {
                ("Sources", "qr") => "QR code".to_owned(),
                ("Sources" | "Devices", _) | (_, "direct" | "unknown" | "other") => text::capitalized(name),
                _ => name.clone(),
            },
            clicks: *clicks,
            ..Row::default()
        };
        Self::new(title, counts.iter().map(|(_, clicks)| clicks).sum(), counts.iter().map(row))
    }
}

pub(crate) fn lists(report: &Report) -> [(&'static str, &Counts); 6] {
    let lists = &report.lists;
    [
        ("Referrers", &lists.referrers),
        ("Countries", &lists.countries),
        ("Devices", &lists.devices),
        ("Browsers", &lists.browsers),
        ("Systems", &lists.systems),
        ("Sources", &lists.sources),
    ]
}

/// The link's variants in their order, and then those that it had earlier in the period.
pub(crate) fn sides(variants: &[Variant], Counts(counts): &Counts) -> Vec<Side> {
    let total = counts.iter().map(|(_, clicks)| clicks).sum();
    let weights = variants.iter().map(|variant| u64::from(variant.weight)).sum();
    let mut sides: Vec<Side> = Vec::new();
    for variant in variants {
        let setting = (variant.url.clone(), text::percent(variant.weight.into(), weights));
        side_named(&mut sides, variant.label()).settings.push(setting);
    }
    for (name, clicks) in counts {
        // One with no name is counted under its URL, but other UTM tags make it no other variant.
        let retagged = || {
            let mut unnamed = variants.iter().filter(|one| one.name.as_deref().is_none_or(str::is_empty));
            unnamed.find(|one| utm::stripped(one.label()) == utm::stripped(name))
        };
        let variant = variants.iter().find(|one| one.label() == name).or_else(retagged);
        let side = side_named(&mut sides, variant.map_or(name, |one| one.label()));
        side.clicks += clicks;
        side.share = text::percent(side.clicks, total);
    }
    sides
}

fn side_named<'a>(sides: &'a mut Vec<Side>, name: &str) -> &'a mut Side {
    let place = sides.iter().position(|side| side.name == name).unwrap_or_else(|| {
        sides.push(Side { name: name.to_owned(), ..Side::default() });
        sides.len() - 1
    });
    &mut sides[place]
}
