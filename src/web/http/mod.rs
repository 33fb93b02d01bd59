//! Reading requests and writing responses, for every group of routes.

pub(crate) mod body;
pub(crate) mod client;
pub(crate) mod files;
pub(crate) mod html;
pub(crate) mod qr;
pub(crate) mod status;
