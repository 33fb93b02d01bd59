//! Makes links: a workspace's, imported ones, and anonymous ones.

mod anonymous;
mod candidate;
mod codes;
mod creator;
mod import;
mod progress;
mod round;

pub use anonymous::{AnonymousLinkInput, AnonymousLinks};
pub use creator::{LinkCreator, MAX_IN_BULK, MAX_PASSWORDS_IN_BULK};
pub use import::{DryRun, ImportedLink};
pub use progress::Created;
