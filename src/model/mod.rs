//! Parsed types and records. Nothing here does I/O.

mod code;
mod destination;
mod host;
mod lifetime;
mod link;
mod origin;
mod site;

pub use code::{Alphabet, Code, CodeError};
pub use destination::{Destination, DestinationError, Schemes};
pub use host::{Host, HostError};
pub use lifetime::{Lifetime, LifetimeError};
pub use link::{DomainId, Link, LinkId, LinkKey, WorkspaceId};
pub use origin::{Origin, OriginError};
pub use site::{Site, Sites};
