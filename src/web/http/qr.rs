//! Draws the QR code of a short link, as SVG or PNG.

use actix_web::HttpResponse;
use base64::{Engine, prelude::BASE64_STANDARD};
use qrcode::{Color, QrCode, render::svg};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::error::Error;

const MIN_PIXELS: usize = 512;
/// The width of the white border that scanners need. It is measured in modules, the squares of a QR code.
const QUIET_ZONE: usize = 4;

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum QrFormat {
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
pub struct Qr(QrCode);

impl Qr {
    /// Encodes the URL with the query `?qr`, by which the stats tell a scan from a click.
    /// Returns `None` if the URL is too long for a QR code.
    pub fn of(short_url: &str) -> Option<Self> {
        QrCode::new(format!("{short_url}?qr")).ok().map(Self)
    }

    fn svg(&self) -> String {
        self.0.render::<svg::Color>().min_dimensions(MIN_PIXELS as u32, MIN_PIXELS as u32).build()
    }

    /// Returns the SVG without its XML declaration, for use inside an HTML page.
    pub fn svg_element(&self) -> String {
        let mut document = self.svg();
        document.split_off(document.find("<svg").unwrap_or(0))
    }

    pub fn data_url(&self) -> String {
        format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(self.svg()))
    }

    fn png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let modules = self.0.width();
        let modules_with_border = modules + 2 * QUIET_ZONE;
        let pixels_per_module = MIN_PIXELS.div_ceil(modules_with_border);
        let side = modules_with_border * pixels_per_module;
        // A pixel in the border belongs to no module.
        let module_at = |pixel: usize| {
            (pixel / pixels_per_module).checked_sub(QUIET_ZONE).filter(|index| *index < modules)
        };
        let mut pixels = Vec::with_capacity(side * side);
        for y in 0..side {
            for x in 0..side {
                let is_dark =
                    module_at(x).zip(module_at(y)).is_some_and(|module| self.0[module] == Color::Dark);
                pixels.push(if is_dark { 0 } else { u8::MAX });
            }
        }

        let mut file = Vec::new();
        let mut writer = png::Encoder::new(&mut file, side as u32, side as u32).write_header()?;
        writer.write_image_data(&pixels)?;
        writer.finish()?;
        Ok(file)
    }
}
