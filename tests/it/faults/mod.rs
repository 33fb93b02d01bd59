//! Tests in which a store fails. Most of them keep two nodes busy meanwhile, and then compare the writes that
//! the nodes acknowledged with the data in the store.

mod cache;
mod cluster;
mod load;
mod sentinel;
mod single;
