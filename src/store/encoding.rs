//! How the fields of a link are stored. Redis and SQL use the same encodings.

use jiff::Timestamp;

use super::{StoreError, StoreResult};
use crate::model::{Code, Details, LinkKey, is_default};

/// Adds the link's code and domain to an error, so that an operator can find the link.
pub(super) fn damaged_link(key: &LinkKey, cause: &StoreError) -> StoreError {
    StoreError::new(format_args!("the link '{}' on domain {}: {cause}", key.code, key.domain.0))
}

/// Reads a code from the URL index.
pub(super) fn decode_code(text: &str) -> StoreResult<Code> {
    Code::parse(text).map_err(|_| StoreError::new("the URL index contains a damaged code"))
}

/// Times are stored as milliseconds since 1970.
pub(super) fn decode_time(milliseconds: Option<i64>) -> StoreResult<Option<Timestamp>> {
    milliseconds.map(Timestamp::from_millisecond).transpose().map_err(StoreError::new)
}

/// Default details are not stored, so an anonymous link looks like a link that ufus wrote.
pub(super) fn encode_details(details: &Details) -> StoreResult<Option<String>> {
    if is_default(details) {
        return Ok(None);
    }
    Ok(Some(serde_json::to_string(details)?))
}

pub(super) fn decode_details(text: Option<&str>) -> StoreResult<Details> {
    Ok(text.map(serde_json::from_str).transpose()?.unwrap_or_default())
}
