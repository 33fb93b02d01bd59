//! Decodes QR codes, as a scanner would.

use std::{collections::HashSet, io::Cursor};

use super::between;

/// The width of the empty border around a QR code, in modules. A module is one square of the code.
const BORDER: usize = 4;

pub fn scan_svg(svg: &str) -> String {
    let number = |text: &str| text.parse::<usize>().unwrap();
    let squares = between(svg, r##"fill="#000" d="M"##, "\"");
    let module_size = number(between(squares, "h", "v"));
    let corners = squares.split('M').map(|square| square.split_once('h').unwrap().0.split_once(' ').unwrap());
    let dark_modules: HashSet<_> =
        corners.map(|(x, y)| (number(x) / module_size - BORDER, number(y) / module_size - BORDER)).collect();
    let size = dark_modules.iter().map(|(x, _)| x + 1).max().unwrap();
    rqrr::Grid::new(rqrr::SimpleGrid::from_func(size, |x, y| dark_modules.contains(&(x, y))))
        .decode()
        .unwrap()
        .1
}

pub fn scan_png(file: &[u8]) -> String {
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let side = reader.next_frame(&mut pixels).unwrap().width as usize;
    let mut picture = rqrr::PreparedImage::prepare_from_greyscale(side, side, |x, y| pixels[y * side + x]);
    picture.detect_grids()[0].decode().unwrap().1
}
