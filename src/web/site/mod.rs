//! The landing page, which is the home page of the root domain.

pub(super) mod landing;
mod signed_in_form;
