//! The pages that list, create and edit a workspace's links.

pub(crate) mod edit;
pub(crate) mod fields;
pub(crate) mod list;
pub(crate) mod utm;
pub(crate) mod variants;
