//! People, and what each may do in a workspace. The stores keep these as JSON.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Email, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AccountId(pub i64);

impl fmt::Display for AccountId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One record, so that a new password and the end of the old sign-ins are one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub id: AccountId,
    pub email: Email,
    pub password_hash: String,
    /// One for each device that is signed in, newest first.
    pub sessions: Vec<TokenHash>,
    pub resets: Vec<TokenHash>,
    /// An IANA name.
    pub time_zone: Option<String>,
    pub last_workspace: Option<Name>,
    pub created_at: Timestamp,
}

/// Each may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Member,
    Admin,
    Owner,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Viewer, Self::Member, Self::Admin, Self::Owner];

    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Member => "member",
            Self::Admin => "admin",
            Self::Owner => "owner",
        }
    }

    /// Whether someone with this role may give `other` to a person, or take it away.
    pub fn may_grant(self, other: Self) -> bool {
        self >= Self::Admin && self >= other
    }
}

/// A workspace's people. One record, so that an invitation is used once and an owner always remains.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Team {
    pub members: Vec<Member>,
    pub invitations: Vec<Invitation>,
}

impl Team {
    pub fn role_of(&self, account: AccountId) -> Option<Role> {
        self.members.iter().find(|member| member.account == account).map(|member| member.role)
    }

    pub fn open_invitations(&self, now: Timestamp) -> impl Iterator<Item = &Invitation> {
        self.invitations.iter().filter(move |invitation| invitation.pass.is_unexpired(now))
    }

    /// What a plan counts.
    pub fn seats(&self, now: Timestamp) -> u64 {
        (self.members.len() + self.open_invitations(now).count()) as u64
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub account: AccountId,
    pub role: Role,
    pub joined_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invitation {
    pub pass: TokenHash,
    /// Whom it was meant for. The link alone decides who joins.
    pub email: Email,
    pub role: Role,
    /// `None` if a command made it.
    pub by: Option<AccountId>,
}

/// A secret in a cookie or a link. It begins with the id of the record that holds its [`TokenHash`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token(pub String);

impl Token {
    pub fn record(&self) -> Option<i64> {
        i64::from_str_radix(self.0.split_once('_')?.0, 16).ok()
    }

    /// A fast hash is enough: there are 192 random bits to guess.
    pub fn digest(&self, purpose: &str) -> String {
        hex::encode(Sha256::new().chain_update(purpose).chain_update(&self.0).finalize())
    }
}

/// What is stored of a [`Token`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenHash {
    pub sha256: String,
    pub expires_at: Timestamp,
}

impl TokenHash {
    pub fn issue(record: i64, expires_at: Timestamp) -> (Self, Token) {
        let token = Token(format!("{record:x}_{}", bs58::encode(rand::random::<[u8; 24]>()).into_string()));
        (Self { sha256: token.digest(""), expires_at }, token)
    }

    pub fn is_unexpired(&self, now: Timestamp) -> bool {
        now < self.expires_at
    }

    pub fn matches(&self, token: &Token, now: Timestamp) -> bool {
        self.is_unexpired(now) && self.sha256 == token.digest("")
    }

    /// Puts this first in a list, and drops the expired ones and those past `limit`.
    pub fn add_to(&self, passes: &mut Vec<Self>, limit: usize, now: Timestamp) {
        passes.retain(|pass| pass.is_unexpired(now) && pass != self);
        passes.insert(0, self.clone());
        passes.truncate(limit);
    }
}
