use actix_web::HttpResponse;
use base64::{Engine, prelude::BASE64_STANDARD};
use qrcode::{Color, QrCode, render::svg};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::error::Error;

const MIN_PIXELS: usize = 512;
/// The white border that scanners need, in squares.
const QUIET_ZONE: usize = 4;

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum QrFormat {
    #[default]
    Svg,
    Png,
}

impl QrFormat {
    pub fn draw(self, short_url: &str) -> Result<HttpResponse, Error> {
        let qr = Qr::of(short_url).ok_or_else(|| Error::invalid("short_url", "is too long for a QR code"))?;
        Ok(match self {
            Self::Svg => HttpResponse::Ok().content_type("image/svg+xml").body(qr.svg()),
            Self::Png => {
                HttpResponse::Ok().content_type("image/png").body(qr.png().map_err(Error::internal)?)
            }
        })
    }
}

/// A short link's QR code, in black on white whatever the theme, as scanners expect.
pub(crate) struct Qr(QrCode);

impl Qr {
    /// The bare key `qr` lets a scan be told from a click. `None` if the URL is too long to fit.
    pub fn of(short_url: &str) -> Option<Self> {
        QrCode::new(format!("{short_url}?qr")).ok().map(Self)
    }

    fn svg(&self) -> String {
        self.0.render::<svg::Color>().min_dimensions(MIN_PIXELS as u32, MIN_PIXELS as u32).build()
    }

    /// The drawing without its XML declaration, to stand in a page.
    pub fn svg_element(&self) -> String {
        let mut document = self.svg();
        document.split_off(document.find("<svg").unwrap_or(0))
    }

    pub fn data_url(&self) -> String {
        format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(self.svg()))
    }

    fn png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let width = self.0.width();
        let scale = MIN_PIXELS.div_ceil(width + 2 * QUIET_ZONE);
        let side = (width + 2 * QUIET_ZONE) * scale;
        let square = |pixel: usize| (pixel / scale).checked_sub(QUIET_ZONE).filter(|square| *square < width);
        let is_dark =
            |n: usize| square(n % side).zip(square(n / side)).is_some_and(|at| self.0[at] == Color::Dark);
        let pixels: Vec<_> = (0..side * side).map(|n| if is_dark(n) { 0 } else { u8::MAX }).collect();

        let mut file = Vec::new();
        let mut writer = png::Encoder::new(&mut file, side as u32, side as u32).write_header()?;
        writer.write_image_data(&pixels)?;
        writer.finish()?;
        Ok(file)
    }
}
