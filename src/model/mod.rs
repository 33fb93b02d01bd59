//! Parsed types and records. Nothing here does I/O.

mod account;
mod code;
mod destination;
mod host;
mod lifetime;
mod link;
mod options;
mod origin;
pub mod path;
mod query;
mod site;
mod tenant;

pub use account::{Account, AccountId, Invitation, Member, Role, Team, Token, TokenHash};
pub use code::{Alphabet, Code, CodeError};
pub use destination::{Destination, DestinationError, Location, Schemes};
pub use host::{Host, HostError};
pub use lifetime::{Lifetime, LifetimeError};
pub use link::{Clicks, Details, Link, LinkHandle, LinkId, LinkKey, Revision, now, to_milliseconds};
pub use options::{Country, Language, Options, Os, RedirectStatus, Rule, Variant};
pub use origin::{Origin, OriginError};
pub use query::forward;
pub use site::{Site, Sites};
pub use tenant::{
    ActiveClaim, ApiKey, Block, Claim, DomainId, DomainSettings, Email, Name, NameError, Plan, ProxyOrigin,
    Scope, Stage, Workspace, WorkspaceId,
};

/// Never 0, which stands for the root domain and for a link of ufus.
pub fn random_id() -> i64 {
    rand::random_range(1..=i64::MAX)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
