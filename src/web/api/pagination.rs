//! The `limit` and `cursor` parameters of the routes that return a list.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::error::Error;

const DEFAULT_PAGE_SIZE: u16 = 50;
const MAX_PAGE_SIZE: u16 = 1000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PageQuery {
    /// The most items to return.
    #[param(minimum = 1, maximum = 1000, default = 50)]
    pub limit: Option<u16>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct List<T> {
    pub data: Vec<T>,
    /// Send this value as `cursor` to get the next page. The list ends only when it is `null`, because a
    /// filtered page may be short or empty.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

pub(super) fn page_size(limit: Option<u16>) -> Result<u16, Error> {
    match limit.unwrap_or(DEFAULT_PAGE_SIZE) {
        limit @ 1..=MAX_PAGE_SIZE => Ok(limit),
        _ => Err(Error::invalid("limit", format_args!("must be from 1 to {MAX_PAGE_SIZE}"))),
    }
}

/// An empty cursor means the first page, so that a client's loop needs no special case for it.
pub(super) fn parse_cursor<T>(
    text: Option<&str>,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    match text {
        None | Some("") => Ok(None),
        Some(text) => {
            parse(text).map(Some).ok_or_else(|| Error::invalid("cursor", "is not a next_cursor of this list"))
        }
    }
}
