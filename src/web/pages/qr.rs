use base64::{Engine, prelude::BASE64_STANDARD};
use qrcode::{QrCode, render::svg};

/// A short link's QR code, in black on white whatever the theme, as scanners expect.
pub(super) struct Qr {
    document: String,
}

impl Qr {
    /// The bare key `qr` lets a scan be told from a click. `None` if the URL is too long to fit.
    pub fn of(short_url: &str) -> Option<Self> {
        let code = QrCode::new(format!("{short_url}?qr")).ok()?;
        Some(Self { document: code.render::<svg::Color>().min_dimensions(512, 512).build() })
    }

    /// The drawing without its XML declaration, to stand in a page.
    pub fn element(&self) -> &str {
        self.document.split_once("?>").map_or(&self.document, |(_, element)| element)
    }

    pub fn data_url(&self) -> String {
        format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(&self.document))
    }
}
