//! The pages that list, create and edit a workspace's links.

mod bulk;
pub(super) mod edit;
mod fields;
pub(super) mod list;
mod rows;
pub(super) mod utm;
mod variants;
pub(super) mod view;
