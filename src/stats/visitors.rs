//! Counting different visitors without keeping who they were.

use std::net::IpAddr;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

/// 16,384 registers, for a standard error of 0.8 %.
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// Up to here the hashes themselves are smaller than the registers, and their count is exact.
const MAX_HASHES: usize = REGISTERS / 4;

/// An address and a user agent. It is never stored as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VisitorHash(u64);

impl VisitorHash {
    pub fn of(address: IpAddr, agent_digest: u64) -> Self {
        let bits = match address {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        };
        Self(mix(mix(agent_digest ^ (bits >> 64) as u64) ^ bits as u64))
    }
}

/// SplitMix64's last step. Nodes of different releases add to one sketch, so this never changes.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// One record's visitors. Its own salt keeps them from being matched with any other record's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sketch {
    salt: u64,
    #[serde(flatten)]
    seen: Seen,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Seen {
    /// 32 bits for each visitor, sorted.
    Hashes(Base64),
    /// A HyperLogLog: the longest run of zeros, plus one, among the hashes that chose each register.
    Registers(Base64),
}

impl Sketch {
    pub fn new() -> Self {
        Self { salt: rand::random(), seen: Seen::Hashes(Base64(Vec::new())) }
    }

    pub fn add(&mut self, visitors: impl Iterator<Item = VisitorHash>) {
        let salt = self.salt;
        let new = visitors.map(|visitor| (mix(visitor.0 ^ salt) >> 32) as u32);
        match &mut self.seen {
            Seen::Registers(Base64(registers)) => raise(registers, new),
            Seen::Hashes(Base64(bytes)) => {
                let old = bytes.as_chunks().0.iter().map(|bytes| u32::from_be_bytes(*bytes));
                let mut hashes: Vec<_> = old.chain(new).collect();
                hashes.sort();
                hashes.dedup();
                if hashes.len() <= MAX_HASHES {
                    *bytes = hashes.iter().flat_map(|hash| hash.to_be_bytes()).collect();
                } else {
                    let mut registers = vec![0; REGISTERS];
                    raise(&mut registers, hashes.into_iter());
                    self.seen = Seen::Registers(Base64(registers));
                }
            }
        }
    }

    pub fn count(&self) -> u64 {
        match &self.seen {
            Seen::Hashes(Base64(bytes)) => bytes.len() as u64 / 4,
            Seen::Registers(Base64(registers)) => estimate(registers),
        }
    }
}

fn raise(registers: &mut [u8], hashes: impl Iterator<Item = u32>) {
    for hash in hashes {
        let run = (hash >> INDEX_BITS).trailing_zeros().min(32 - INDEX_BITS) as u8 + 1;
        if let Some(register) = registers.get_mut(hash as usize % REGISTERS) {
            *register = run.max(*register);
        }
    }
}

/// Ertl's estimator, which is unbiased for small counts too. Its term for full registers is left
/// out: that matters only near a billion visitors a day.
fn estimate(registers: &[u8]) -> u64 {
    let size = registers.len() as f64;
    let empty = registers.iter().filter(|register| **register == 0).count() as f64 / size;
    let for_empty = empty + (1..40).map(|k| empty.powf(2_f64.powi(k)) * 2_f64.powi(k - 1)).sum::<f64>();
    let filled = registers.iter().filter(|register| **register > 0);
    let sum = size * for_empty + filled.map(|run| 0.5_f64.powi((*run).into())).sum::<f64>();
    (size * size / (2.0 * std::f64::consts::LN_2) / sum).round() as u64
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Base64(Vec<u8>);

impl TryFrom<String> for Base64 {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

impl From<Base64> for String {
    fn from(bytes: Base64) -> Self {
        BASE64_STANDARD.encode(bytes.0)
    }
}
