//! Counted nouns for messages.

/// The number and its noun, such as "1 link", "2 links" or "3 map entries". `noun` is a regular singular.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {}", noun_for(number, noun))
}

/// The form of a regular noun that fits the number.
pub fn noun_for(number: u64, noun: &str) -> String {
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'i', 'o', 'u'])) {
        _ if number == 1 => noun.to_owned(),
        Some(stem) => format!("{stem}ies"),
        None => format!("{noun}s"),
    }
}

/// The singular of a regular plural, such as "link" for "links" and "map entry" for "map entries".
pub fn singular_of(plural: &str) -> String {
    match plural.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => plural.strip_suffix('s').unwrap_or(plural).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::count;

    #[test]
    fn only_one_is_singular() {
        assert_eq!([0, 1, 2].map(|number| count(number, "link")), ["0 links", "1 link", "2 links"]);
        assert_eq!([count(2, "map entry"), count(2, "key")], ["2 map entries", "2 keys"]);
    }
}
