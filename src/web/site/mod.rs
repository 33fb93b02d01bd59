//! The landing page of the root domain, and the static files.

pub(super) mod assets;
pub(super) mod landing;
mod signed_in_form;
