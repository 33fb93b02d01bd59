//! Validated types and stored records. Nothing here does I/O.

mod account;
mod actor;
mod code;
mod destination;
mod host;
mod lifetime;
mod link;
mod link_settings;
mod options;
mod origin;
pub mod path;
mod query;
mod site;
mod tenant;
#[cfg(test)]
mod tests;
mod unknown_fields;

pub use account::{Account, AccountId, Invitation, Member, Role, Team, Token, TokenHash};
pub use actor::Actor;
pub use code::{Alphabet, Code, CodeError};
pub use destination::{Destination, DestinationError, Location, Schemes};
pub use host::{Host, HostError};
pub use lifetime::{Lifetime, LifetimeError};
pub use link::{Clicks, Details, LastChange, Link, LinkHandle, LinkId, LinkKey, Revision, to_milliseconds};
pub use link_settings::{LinkSettings, SettingsPatch};
pub use options::{Country, Language, Options, Os, RedirectStatus, Rule, Variant};
pub use origin::{Origin, OriginError};
pub use query::forward_query;
pub use site::{Site, Sites};
pub use tenant::{
    ActiveClaim, ApiKey, Block, Claim, DomainId, DomainSettings, Email, Name, NameError, Plan, ProxyOrigin,
    Scope, Stage, Workspace, WorkspaceId,
};
pub use unknown_fields::{Stored, UnknownFields};

/// A random id. It is never 0, because 0 is the id of the root domain and of every link that ufus wrote.
pub fn random_id() -> i64 {
    rand::random_range(1..=i64::MAX)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
