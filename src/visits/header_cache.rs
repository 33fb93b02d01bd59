//! Avoids parsing the same header value for every visit.

use std::cell::RefCell;

use foldhash::HashMap;

const MAX_VALUES: usize = 2000;
const MAX_HEADER_BYTES: usize = 600;

/// One thread's cache of parsed header values. A few distinct values account for most visits, so the cache
/// is small, and is simply emptied when it is full.
pub(super) struct HeaderCache<T>(RefCell<HashMap<Box<[u8]>, T>>);

impl<T> Default for HeaderCache<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> HeaderCache<T> {
    pub fn get_or_parse(&self, header: &[u8], parse: impl FnOnce() -> T) -> T {
        if let Some(cached) = self.0.borrow().get(header) {
            return cached.clone();
        }
        let value = parse();
        let mut values = self.0.borrow_mut();
        if values.len() >= MAX_VALUES {
            values.clear();
        }
        if header.len() <= MAX_HEADER_BYTES {
            values.insert(header.into(), value.clone());
        }
        value
    }
}
