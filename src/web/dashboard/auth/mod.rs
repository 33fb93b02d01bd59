//! Signing in, a user's own account, and the checks of who may open a page.

pub(crate) mod access;
pub(crate) mod account;
pub(crate) mod cookie;
pub(crate) mod sign_in;
