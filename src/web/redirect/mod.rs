//! What a visitor gets: short links, URL maps, and the site behind a custom domain.

pub(crate) mod custom_domain;
pub(crate) mod pages;
pub(crate) mod proxy;
pub(crate) mod short_link;
pub(crate) mod url_map;
