//! A sheet to draw on, the same for every pixel format. The daemon draws with it too; it is no part
//! of the public interface.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::ops::Range;

use embedded_graphics::mono_font::MonoTextStyle;
use embedded_graphics::mono_font::iso_8859_1::FONT_7X13_BOLD;
use embedded_graphics::pixelcolor::BinaryColor;
use embedded_graphics::prelude::{DrawTarget, Drawable, OriginDimensions, Pixel, Point};
use embedded_graphics::text::{Baseline, Text};
use flowsentry_kernels::Size;
use glam::Vec2;

/// Red, green and blue from 0 to 1.
pub type Colour = [f32; 3];

pub(crate) const BLACK: Colour = [0.0; 3];
pub(crate) const WHITE: Colour = [1.0; 3];
pub const TRACK_COLOUR: Colour = [0.0, 0.9, 0.46];
pub const LINE_COLOUR: Colour = [1.0, 0.84, 0.0];
/// Of a label's plate, beside the text, in pixels of the font.
const LABEL_MARGIN: f32 = 3.0;

/// Red, green and blue, each already multiplied by the fourth, the opacity.
pub type Ink = [u8; 4];

pub(crate) fn ink([red, green, blue]: Colour, opacity: f32) -> Ink {
    [red, green, blue, 1.0].map(|part| (part * opacity * 255.0 + 0.5) as u8)
}

/// Places are in pixels from the top left corner, so a pixel's centre is at a half.
pub struct Canvas {
    size: Size,
    pixels: Vec<Ink>,
}

impl Canvas {
    /// Transparent.
    pub(crate) fn new(size: Size) -> Self {
        Self::over(size, Vec::new())
    }

    /// With these pixels to draw on, row by row.
    pub fn over(size: Size, mut pixels: Vec<Ink>) -> Self {
        pixels.resize(size.area(), [0; 4]);
        Self { size, pixels }
    }

    pub fn into_pixels(self) -> Vec<Ink> {
        self.pixels
    }

    /// The place that lies at these fractions of the width and the height.
    pub fn locate(&self, x: f32, y: f32) -> Vec2 {
        (Vec2::new(x, y) * Vec2::new(self.size.width as f32, self.size.height as f32)).round()
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub(crate) fn row(&self, y: usize) -> &[Ink] {
        &self.pixels[y.min(self.size.height - 1) * self.size.width..][..self.size.width]
    }

    pub(crate) fn clear(&mut self) {
        self.pixels.fill([0; 4]);
    }

    /// Covers the canvas with a field of `cells`, each of which is `cell_px` large on it.
    pub(crate) fn field(&mut self, cells: Size, cell_px: [f32; 2], ink_of: impl Fn(usize) -> Ink) {
        let cell = |px: usize, axis: usize, count: usize| {
            (((px as f32 + 0.5) / cell_px[axis]) as usize).min(count - 1)
        };
        let columns: Vec<_> = (0..self.size.width)
            .map(|x| cell(x, 0, cells.width))
            .collect();
        let (mut inks, mut inked_row) = (Vec::new(), None);
        for (y, row) in self.pixels.chunks_mut(self.size.width).enumerate() {
            let first = cell(y, 1, cells.height) * cells.width;
            if inked_row.replace(first) != Some(first) {
                inks.clear();
                inks.extend((first..first + cells.width).map(&ink_of));
            }
            for (pixel, &column) in row.iter_mut().zip(&columns) {
                cover(pixel, inks[column]);
            }
        }
    }

    /// A line with round ends and smooth edges; a dot, if it has no length.
    pub(crate) fn line(
        &mut self,
        from: impl Into<Vec2>,
        to: impl Into<Vec2>,
        width_px: f32,
        colour: Colour,
    ) {
        let (from, to) = (from.into(), to.into());
        let step = to - from;
        let squared_length = step.length_squared().max(1e-6);
        if !(squared_length + step.element_sum()).is_finite() {
            return;
        }
        let reach = width_px / 2.0 + 0.5;
        let (along, across) = if step[0].abs() >= step[1].abs() {
            (0, 1)
        } else {
            (1, 0)
        };
        let slope = if step[along] == 0.0 {
            0.0
        } else {
            step[across] / step[along]
        };
        let (low, high) = (from[along].min(to[along]), from[along].max(to[along]));
        for major in self.span(along, low - reach, high + reach) {
            let middle = from[across] + slope * (major as f32 + 0.5 - from[along]);
            for minor in self.span(across, middle - 1.5 * reach, middle + 1.5 * reach) {
                let at = if along == 0 {
                    [major, minor]
                } else {
                    [minor, major]
                };
                let offset = Vec2::new(at[0] as f32, at[1] as f32) + 0.5 - from;
                let share = (offset.dot(step) / squared_length).clamp(0.0, 1.0);
                let opacity = (reach - offset.distance(share * step)).clamp(0.0, 1.0);
                let pixel = &mut self.pixels[at[1] * self.size.width + at[0]];
                cover(pixel, ink(colour, opacity));
            }
        }
    }

    pub(crate) fn polyline(&mut self, points: &[Vec2], width_px: f32, colour: Colour) {
        for pair in points.windows(2) {
            self.line(pair[0], pair[1], width_px, colour);
        }
    }

    pub fn polygon(&mut self, corners: &[Vec2], width_px: f32, colour: Colour) {
        let closed = Vec::from_iter(corners.iter().chain(corners.first()).copied());
        self.polyline(&closed, width_px, colour);
    }

    /// Outlines a box that is given as left, top, width and height in fractions. Gives the corner
    /// on which its label would stand.
    pub fn outline(
        &mut self,
        [x, y, width, height]: [f32; 4],
        width_px: f32,
        colour: Colour,
    ) -> Vec2 {
        let corners = [
            (x, y),
            (x + width, y),
            (x + width, y + height),
            (x, y + height),
        ];
        let corners = corners.map(|(x, y)| self.locate(x, y));
        self.polygon(&corners, width_px, colour);
        corners[0] - Vec2::X * width_px / 2.0
    }

    pub(crate) fn label_size(text: &str, zoom: f32) -> Vec2 {
        let letter = FONT_7X13_BOLD.character_size;
        let width = text.chars().count() as f32 * letter.width as f32 + LABEL_MARGIN;
        Vec2::new(width, letter.height as f32) * zoom
    }

    /// Black text on a plate that stands on `corner`, moved into the canvas if need be.
    pub(crate) fn label(&mut self, text: &str, corner: Vec2, zoom: f32, plate: Colour) {
        let size = Self::label_size(text, zoom);
        let wanted = corner - Vec2::Y * size.y;
        let [left, top] = wanted
            .min(self.locate(1.0, 1.0) - size)
            .max(Vec2::ZERO)
            .into();
        self.fill([left, top], size.into(), plate);
        let style = MonoTextStyle::new(&FONT_7X13_BOLD, BinaryColor::On);
        let mut pen = Pen {
            canvas: self,
            origin: [left, top],
            zoom,
        };
        let Ok(_) =
            Text::with_baseline(text, Point::new(2, 0), style, Baseline::Top).draw(&mut pen);
    }

    fn fill(&mut self, [left, top]: [f32; 2], [width, height]: [f32; 2], colour: Colour) {
        let columns = self.span(0, left, left + width);
        for y in self.span(1, top, top + height) {
            self.pixels[y * self.size.width..][columns.clone()].fill(ink(colour, 1.0));
        }
    }

    /// The pixels on `axis` whose centres lie between two places.
    fn span(&self, axis: usize, low: f32, high: f32) -> Range<usize> {
        let side = [self.size.width, self.size.height][axis];
        let [first, end] = [low, high].map(|place| ((place + 0.5) as usize).min(side));
        first..end.max(first)
    }
}

/// Where each id has been, the oldest place first.
#[derive(Default)]
pub(crate) struct Trails(BTreeMap<u64, VecDeque<Vec2>>);

impl Trails {
    /// Adds one frame's steps, each with its id, its start and its end. Other ids are forgotten.
    pub fn advance(&mut self, steps: impl Iterator<Item = (u64, [Vec2; 2])>, frames: usize) {
        let mut old = std::mem::take(&mut self.0);
        for (id, [start, end]) in steps {
            let mut trail = old.remove(&id).unwrap_or_else(|| [start].into());
            trail.drain(..trail.len().saturating_sub(frames));
            trail.push_back(end);
            self.0.insert(id, trail);
        }
    }

    /// Each ends in a dot.
    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        [width_px, dot_px]: [f32; 2],
        colour_of: impl Fn(u64) -> Colour,
    ) {
        for (&id, trail) in &mut self.0 {
            canvas.polyline(trail.make_contiguous(), width_px, colour_of(id));
            if let Some(&end) = trail.back() {
                canvas.line(end, end, dot_px, colour_of(id));
            }
        }
    }
}

fn cover(pixel: &mut Ink, ink: Ink) {
    let through = 256 - u16::from(ink[3]);
    for (part, ink) in pixel.iter_mut().zip(ink) {
        *part = ink.saturating_add(((u16::from(*part) * through) >> 8) as u8);
    }
}

struct Pen<'a> {
    canvas: &'a mut Canvas,
    origin: [f32; 2],
    zoom: f32,
}

impl OriginDimensions for Pen<'_> {
    fn size(&self) -> embedded_graphics::prelude::Size {
        (
            self.canvas.size.width as u32,
            self.canvas.size.height as u32,
        )
            .into()
    }
}

impl DrawTarget for Pen<'_> {
    type Color = BinaryColor;
    type Error = Infallible;

    fn draw_iter<I>(&mut self, dots: I) -> Result<(), Infallible>
    where
        I: IntoIterator<Item = Pixel<BinaryColor>>,
    {
        for Pixel(dot, _) in dots {
            let place = [0, 1].map(|axis| self.origin[axis] + dot[axis] as f32 * self.zoom);
            self.canvas.fill(place, [self.zoom; 2], BLACK);
        }
        Ok(())
    }
}
