//! The landing page of the root domain.

pub(super) mod landing;
mod signed_in_form;
