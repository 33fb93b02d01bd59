//! Finds a visitor's country from the IP address.

use std::{net::IpAddr, path::Path};

use maxminddb::{Reader, path};

use crate::model::Country;

/// A country or city database in MaxMind's format. The whole file is read into memory.
pub struct GeoIp(Reader<Vec<u8>>);

impl GeoIp {
    pub fn open(file: &Path) -> Result<Self, String> {
        Reader::open_readfile(file)
            .map(Self)
            .map_err(|error| format!("GEOIP_DB cannot be read as a MaxMind database: {error}"))
    }

    pub fn country(&self, address: IpAddr) -> Option<Country> {
        let iso_code: &str =
            self.0.lookup(address).ok()?.decode_path(&path!["country", "iso_code"]).ok()??;
        Country::parse(iso_code).ok()
    }
}
