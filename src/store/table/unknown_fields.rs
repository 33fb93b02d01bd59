//! Copies the fields that a record's type does not know from the stored JSON into the JSON that replaces it.
//!
//! Three versions of a record are compared:
//!
//! - `stored` is the JSON in the store.
//! - `known` is `stored` after decoding and encoding it. A field that only `stored` has is unknown.
//! - `new` is the JSON of the changed record. A field that `known` has and `new` lacks was removed on purpose.
//!
//! This works for every type. Asking serde which fields it ignored would not work with `#[serde(flatten)]`.

use std::{
    collections::{HashMap, VecDeque},
    hash::BuildHasher,
    iter,
};

use foldhash::fast::FixedState;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Returns `new` with the fields of `stored` that `T` does not know. Without such fields, the text of `new`
/// stays exactly as it is, because a node of the first release compares it byte by byte.
pub(super) fn keep_unknown_fields<T: Serialize + DeserializeOwned>(stored: &str, new: String) -> String {
    // `new` cannot contain an unknown field. So if it has every stored field, there is none.
    if has_every_field_of(&new, stored) {
        return new;
    }
    merge::<T>(stored, &new).unwrap_or(new)
}

/// Whether `stored` decodes to the record whose encoding is `encoded`.
pub(super) fn decodes_to<T: Serialize + DeserializeOwned>(stored: &str, encoded: &str) -> bool {
    stored == encoded || known_part::<T>(stored).is_some_and(|known| is_same_json(&known, encoded))
}

fn known_part<T: Serialize + DeserializeOwned>(stored: &str) -> Option<String> {
    serde_json::to_string(&serde_json::from_str::<T>(stored).ok()?).ok()
}

/// The order of an object's fields does not matter.
fn is_same_json(left: &str, right: &str) -> bool {
    left == right || parse(left).is_some_and(|left| Some(left) == parse(right))
}

fn parse(json: &str) -> Option<Value> {
    serde_json::from_str(json).ok()
}

/// Returns `None` if there is nothing to copy.
fn merge<T: Serialize + DeserializeOwned>(stored: &str, new: &str) -> Option<String> {
    let known = known_part::<T>(stored)?;
    if known == stored {
        return None;
    }
    if known == new {
        // The record has not changed, and the same text saves the write.
        return Some(stored.to_owned());
    }
    let new = parse(new)?;
    let mut merged = new.clone();
    copy_unknown_fields(&parse(stored)?, &parse(&known)?, &mut merged);
    if merged == new {
        return None;
    }
    // A field that is read under an alias looks unknown. Beside its main name, it would damage the record.
    let merged = merged.to_string();
    serde_json::from_str::<T>(&merged).is_ok().then_some(merged)
}

fn copy_unknown_fields(stored: &Value, known: &Value, new: &mut Value) {
    match (stored, known, new) {
        (Value::Object(stored), Value::Object(known), Value::Object(new)) => {
            for (name, stored_value) in stored {
                match (known.get(name), new.get_mut(name)) {
                    (None, None) => {
                        new.insert(name.clone(), stored_value.clone());
                    }
                    (Some(known_value), Some(new_value)) => {
                        copy_unknown_fields(stored_value, known_value, new_value);
                    }
                    // The change has removed the field, or has set a field that had its default value.
                    _ => {}
                }
            }
        }
        (Value::Array(stored), Value::Array(known), Value::Array(new))
            if stored != known && stored.len() == known.len() =>
        {
            let old_indexes = match_elements(known, new);
            for (element, old_index) in new.iter_mut().zip(old_indexes) {
                if let Some(index) = old_index {
                    copy_unknown_fields(&stored[index], &known[index], element);
                }
            }
        }
        _ => {}
    }
}

/// For each new element, finds the index of the old element that it continues. An unchanged element is
/// found wherever it has moved. A changed one is matched by its index, if the arrays have the same length.
fn match_elements(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let is_same_length = old.len() == new.len();
    let has_stayed = |index: usize| is_same_length && old[index] == new[index];

    let mut unmatched: HashMap<&Value, VecDeque<usize>> = HashMap::new();
    for index in (0..old.len()).filter(|&index| !has_stayed(index)) {
        unmatched.entry(&old[index]).or_default().push_back(index);
    }
    let find_unchanged = |index: usize| {
        if has_stayed(index) { Some(index) } else { unmatched.get_mut(&new[index])?.pop_front() }
    };
    let mut matches: Vec<_> = (0..new.len()).map(find_unchanged).collect();

    if is_same_length {
        for index in unmatched.into_values().flatten() {
            matches[index].get_or_insert(index);
        }
    }
    matches
}

/// Whether `new` has every field of `stored`, in the same order. This is the usual case, and it takes only
/// one pass over each text.
fn has_every_field_of(new: &str, stored: &str) -> bool {
    let mut new_paths = field_paths(new);
    field_paths(stored).all(|stored_path| new_paths.any(|new_path| new_path == stored_path))
}

/// For each field in a JSON text, a hash of its name and of the names of the fields around it.
fn field_paths(json: &str) -> impl Iterator<Item = u64> {
    let mut rest = json.as_bytes();
    let mut last_string: &[u8] = &[];
    let mut path = 0_u64;
    // The path of each object that is open.
    let mut parents = Vec::new();
    iter::from_fn(move || {
        loop {
            let (byte, after_byte) = rest.split_first()?;
            rest = after_byte;
            match byte {
                b'"' => (last_string, rest) = split_string(rest)?,
                b'{' => parents.push(path),
                b'}' => path = parents.pop()?,
                b':' => {
                    path = FixedState::default().hash_one((parents.last(), last_string));
                    return Some(path);
                }
                _ => {}
            }
        }
    })
}

/// Splits the text after an opening quote into the string's contents and the text after its closing quote.
fn split_string(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut index = 0;
    loop {
        match text.get(index)? {
            b'"' => return Some((&text[..index], &text[index + 1..])),
            b'\\' => index += 2,
            _ => index += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    struct Team {
        #[serde(alias = "title")]
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        owner: Option<Member>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        members: Vec<Member>,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        counts: BTreeMap<String, u64>,
    }

    #[derive(Serialize, Deserialize)]
    struct Member {
        id: u64,
    }

    fn changed_text<T: Serialize + DeserializeOwned>(stored: &str, change: impl FnOnce(&mut T)) -> String {
        let mut record = serde_json::from_str(stored).unwrap();
        change(&mut record);
        keep_unknown_fields::<T>(stored, serde_json::to_string(&record).unwrap())
    }

    fn changed<T: Serialize + DeserializeOwned>(stored: Value, change: impl FnOnce(&mut T)) -> Value {
        parse(&changed_text(&stored.to_string(), change)).unwrap()
    }

    #[test]
    fn unknown_fields_are_kept_at_every_depth() {
        let stored = json!({"name": "a", "new": [1, {"x": null}], "owner": {"id": 1, "role": "admin"}});
        let result = changed(stored, |team: &mut Team| team.owner = Some(Member { id: 2 }));
        assert_eq!(
            result,
            json!({"name": "a", "new": [1, {"x": null}], "owner": {"id": 2, "role": "admin"}})
        );
    }

    #[test]
    fn removed_fields_do_not_come_back() {
        let stored =
            json!({"name": "a", "new": 1, "owner": {"id": 1, "role": "x"}, "counts": {"a": 1, "b": 2}});
        let result = changed(stored, |team: &mut Team| {
            team.owner = None;
            team.counts.remove("a");
        });
        assert_eq!(result, json!({"name": "a", "new": 1, "counts": {"b": 2}}));
    }

    #[test]
    fn array_elements_are_matched_by_value_and_then_by_index() {
        let stored =
            json!({"name": "", "members": [{"id": 1, "was": 1}, {"id": 2, "was": 2}, {"id": 3, "was": 3}]});
        for (new_ids, expected_origins) in [
            (vec![3, 1, 2], json!([3, 1, 2])),
            (vec![2, 3], json!([2, 3])),
            (vec![9, 1, 2, 3], json!([null, 1, 2, 3])),
            (vec![1, 9, 3], json!([1, 2, 3])),
            (vec![2, 3, 9], json!([2, 3, null])),
            (vec![1, 9], json!([1, null])),
            (vec![1, 1], json!([1, null])),
        ] {
            let members = new_ids.iter().map(|&id| Member { id }).collect();
            let result = changed(stored.clone(), |team: &mut Team| team.members = members);
            let origins: Value =
                result["members"].as_array().unwrap().iter().map(|member| member["was"].clone()).collect();
            assert_eq!(origins, expected_origins, "{new_ids:?}");
        }
    }

    #[test]
    fn a_flattened_enum_keeps_unknown_fields_and_can_change_its_variant() {
        #[derive(Serialize, Deserialize)]
        struct Sketch {
            #[serde(flatten)]
            kind: Kind,
        }
        #[derive(Serialize, Deserialize)]
        enum Kind {
            Small(u8),
            Large(u8),
        }
        let result =
            changed(json!({"Small": 1, "new": true}), |sketch: &mut Sketch| sketch.kind = Kind::Large(2));
        assert_eq!(result, json!({"Large": 2, "new": true}));
    }

    #[test]
    fn a_record_without_unknown_fields_keeps_the_text_of_its_encoding() {
        for stored in
            [r#"{"name":"a","owner":{"id":1},"counts":{"a":1}}"#, r#"{"counts": {"a": 1}, "name": "a"}"#]
        {
            let text = changed_text(stored, |team: &mut Team| {
                team.name = "b".to_owned();
                team.owner = None;
            });
            assert_eq!(text, r#"{"name":"b","counts":{"a":1}}"#);
        }
    }

    #[test]
    fn an_unchanged_record_keeps_its_stored_text() {
        let stored = r#"{"z": 1, "name": "a"}"#;
        assert_eq!(changed_text(stored, |_: &mut Team| {}), stored);
    }

    #[test]
    fn an_alias_is_not_written_beside_its_main_name() {
        let result = changed(json!({"title": "a"}), |team: &mut Team| team.name = "b".to_owned());
        assert_eq!(result, json!({"name": "b"}));
    }

    #[test]
    fn the_quick_check_compares_whole_paths_and_skips_strings() {
        let stored = r#"{"a":{"x":"\"y\":{\\"},"b":[{"x":1}]}"#;
        assert!(has_every_field_of(r#"{"a":{"w":0,"x":""},"b":[{"x":2},{"x":3}],"c":1}"#, stored));
        assert!(!has_every_field_of(r#"{"a":{},"x":"","b":[{"x":1}]}"#, stored));
        assert!(!has_every_field_of(r#"{"a":{"x":""},"b":["x"]}"#, stored));
    }

    #[test]
    fn a_stored_record_is_compared_without_its_unknown_fields() {
        assert!(decodes_to::<Member>(r#"{"new": 1, "id": 7}"#, r#"{"id":7}"#));
        assert!(!decodes_to::<Member>(r#"{"new": 1, "id": 8}"#, r#"{"id":7}"#));
        assert!(!decodes_to::<Member>("{", r#"{"id":7}"#));
    }
}
