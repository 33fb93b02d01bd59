//! The public pages of the root domain, and their static files.

pub(crate) mod assets;
pub(crate) mod landing;
pub(crate) mod report;
pub(crate) mod signed_in_form;
