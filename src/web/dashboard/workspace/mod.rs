//! The pages for a workspace's settings, domains, URL maps, keys, members and files.

pub(crate) mod domains;
pub(crate) mod keys;
pub(crate) mod maps;
pub(crate) mod members;
pub(crate) mod settings;
pub(crate) mod transfer;
