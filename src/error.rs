use std::time::Duration;

use crate::{
    model::{CodeError, DestinationError, LifetimeError},
    store::StoreError,
};

/// Why a request was not carried out. The text is for the person who sent it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Destination(#[from] DestinationError),
    #[error(transparent)]
    Code(#[from] CodeError),
    #[error(transparent)]
    Lifetime(#[from] LifetimeError),
    #[error("That name is taken. Choose another.")]
    CodeTaken,
    #[error("{0}")]
    Malformed(String),
    #[error("The request is larger than the limit of {} KiB.", limit / 1024)]
    TooLarge { limit: usize },
    #[error("Shortening without an account is turned off on this service.")]
    AnonymousLinksOff,
    #[error("Too many requests from your address: the limit is {limit} a minute. Try again in a moment.")]
    RateLimited { limit: u32, wait: Duration },
    #[error("There is no link with that code.")]
    NoSuchLink,
    #[error("There is nothing at this address.")]
    NoSuchRoute,
    #[error("This address takes only {allowed}.")]
    WrongMethod { allowed: &'static str },
    #[error("This link has expired.")]
    Expired,
    #[error("This link leads to an address that cannot be opened.")]
    Unopenable,
    #[error("The link store is out of reach. Try again in a moment.")]
    Store(#[from] StoreError),
}
