use proptest::prelude::*;

use super::seeded_config;
use crate::model::{LinkHandle, LinkId};

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn a_link_handle_has_exactly_one_spelling(position: u64, id in 1..i64::MAX, text in "lk_[1-9a-zA-Z]{0,30}") {
        let handle = LinkHandle { position, id: LinkId(id) };
        prop_assert_eq!(LinkHandle::parse(&handle.to_string()), Some(handle));
        prop_assert!(LinkHandle::parse(&text).is_none_or(|handle| handle.to_string() == text));
    }
}
