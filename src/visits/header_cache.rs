use std::cell::RefCell;

use foldhash::HashMap;

const MAX_ENTRIES: usize = 2000;
const MAX_TEXT_BYTES: usize = 600;

/// What one thread made of the header texts that it saw lately, since few make up most visits.
pub(super) struct HeaderCache<T>(RefCell<HashMap<Box<[u8]>, T>>);

impl<T> Default for HeaderCache<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> HeaderCache<T> {
    pub fn get(&self, text: &[u8], parse: impl FnOnce() -> T) -> T {
        if let Some(known) = self.0.borrow().get(text) {
            return known.clone();
        }
        let value = parse();
        let mut entries = self.0.borrow_mut();
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        if text.len() <= MAX_TEXT_BYTES {
            entries.insert(text.into(), value.clone());
        }
        value
    }
}
