//! The pages for a workspace's settings, domains, URL maps, API keys, members, imports and exports.

pub(super) mod domains;
pub(super) mod keys;
pub(super) mod maps;
pub(super) mod members;
mod path_test;
pub(super) mod settings;
pub(super) mod transfer;
