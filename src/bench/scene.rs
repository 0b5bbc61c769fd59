//! The pictures that are timed: textured boxes that cross a textured ground.

use std::sync::LazyLock;

use flowsentry_kernels::Size;

/// The side of the texture, which repeats.
const TILE_PX: usize = 256;
const MOVERS: usize = 6;
/// How far a sliding ground moves left and up in a frame.
pub(super) const SLIDE_PX: [usize; 2] = [4, 2];

/// Two exposures of one texture, each with its own sensor noise.
static TILES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let places = || (0..TILE_PX * TILE_PX).map(|at| (at % TILE_PX, at / TILE_PX));
    let clean = Vec::from_iter(places().map(|(x, y)| texture(x, y)));
    [0, 1].map(|exposure| {
        let noisy = |((x, y), grey): (_, &f32)| (grey + 3.0 * random(exposure, x, y)) as u8;
        places().zip(&clean).map(noisy).collect()
    })
});

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    /// Only the noise changes.
    Still,
    /// Six movers before a fixed camera.
    Busy,
    /// The ground moves too.
    Panning,
    /// The ground alone, so that every pixel has the same known motion.
    Sliding,
}

pub(super) struct Scene {
    size: Size,
    action: Action,
    tiles: &'static [Vec<u8>; 2],
}

impl Scene {
    pub fn new(size: Size, action: Action) -> Self {
        Self {
            size,
            action,
            tiles: &TILES,
        }
    }

    /// Paints frame `index` as the left eye (0) or the right (1) sees it.
    pub fn paint(&self, index: usize, eye: usize, luma: &mut [u8], stride: usize) {
        let Size { width, height } = self.size;
        let tile = &self.tiles[index % 2];
        let [right, down] = match self.action {
            Action::Still | Action::Busy => [0, 0],
            Action::Panning => [2, 1],
            Action::Sliding => SLIDE_PX,
        };
        let left = right * index + eye * Self::ground_disparity(self.size);
        for (y, row) in luma.chunks_mut(stride).take(height).enumerate() {
            copy_texture(tile, left, y + down * index, &mut row[..width]);
        }
        for (mover, [left, top, width, height]) in self.movers(index, eye).enumerate() {
            for y in 0..height {
                let row = &mut luma[(top + y) * stride + left..][..width];
                copy_texture(tile, 40 * mover, y + TILE_PX / 2, row);
            }
        }
    }

    pub fn ground_disparity(size: Size) -> usize {
        size.width / 64
    }

    /// Left, top, width and height of each.
    pub fn movers(&self, index: usize, eye: usize) -> impl Iterator<Item = [usize; 4]> + use<> {
        let Size { width, height } = self.size;
        let (box_width, box_height) = (width / 16, height / 5);
        let room = width - box_width;
        let count = if matches!(self.action, Action::Busy | Action::Panning) {
            MOVERS
        } else {
            0
        };
        (0..count).map(move |mover| {
            let walked = mover * room / 3 + index * (mover + 3) * width / 640;
            let turned = (walked % (2 * room)).abs_diff(room);
            let top = mover * (height - box_height) / (MOVERS - 1);
            [
                turned.saturating_sub(eye * width / 24),
                top,
                box_width,
                box_height,
            ]
        })
    }
}

fn copy_texture(tile: &[u8], x: usize, y: usize, row: &mut [u8]) {
    let source = &tile[y % TILE_PX * TILE_PX..][..TILE_PX];
    let (before, after) = source.split_at(x % TILE_PX);
    let period = [after, before].concat();
    for part in row.chunks_mut(TILE_PX) {
        part.copy_from_slice(&period[..part.len()]);
    }
}

/// A grey level from 0 to 252, with detail from 4 to 32 pixels.
fn texture(x: usize, y: usize) -> f32 {
    let octave = |period: usize| {
        let share = |at: usize| (at % period) as f32 / period as f32;
        let node = |at: usize, step: usize| (at / period + step) % (TILE_PX / period);
        let corner = |right, down| random(period, node(x, right), node(y, down));
        let row = |down| corner(0, down) * (1.0 - share(x)) + corner(1, down) * share(x);
        row(0) * (1.0 - share(y)) + row(1) * share(y)
    };
    let sum: f32 = [4, 8, 16, 32].map(octave).iter().sum();
    (126.0 + 110.0 * (sum - 2.0)).clamp(0.0, 252.0)
}

/// From 0 to 1, and the same on every run.
fn random(seed: usize, x: usize, y: usize) -> f32 {
    let mut bits = ((seed * TILE_PX + y) * TILE_PX + x) as u32;
    for _ in 0..3 {
        bits = (bits ^ bits >> 15).wrapping_mul(0x9e37_79b1);
    }
    bits as f32 / u32::MAX as f32
}
