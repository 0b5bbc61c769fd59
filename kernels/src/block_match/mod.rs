//! Dense block matching: for every pixel, the whole-pixel offset with the least sum of absolute
//! differences (SAD) over the block around it.

use crate::device::{Grid, Kernel, Program, launch};
use crate::flow::{Anchor, Flow, check_grid};
use crate::{Buffer, Device, Error, Image, KernelShape, Pool, Result, Size};

/// Pixels times offsets in one launch: tens of milliseconds on a small GPU, whose driver ends
/// longer jobs.
const MAX_LAUNCH_WORK: usize = 1 << 28;
/// A GPU's work-groups share the offsets, since the tiles alone are too few to fill it.
const OFFSETS_PER_GROUP: usize = 32;
/// Columns that a GPU's work-group sums: its tile and half a block to each side.
const GROUP_COLUMNS: usize = 64;
/// The scores of a CPU's tile stay in its first-level cache.
const CPU_TILE: Size = Size::new(128, 48);
/// Pixels in the widest load or store.
const VECTOR: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockMatchSettings {
    /// The side of the square of offsets that are tried, in pixels. Odd.
    pub search_window: usize,
    /// The side of the block that is compared, in pixels. Odd.
    pub block_window: usize,
    /// Pixels along a cell's side. A cell gets the vector of its middle pixel.
    pub grid: usize,
    pub anchor: Anchor,
}

impl BlockMatchSettings {
    /// With these, a SAD and the rank of its offset fit one 32-bit score.
    pub const MAX_SEARCH_WINDOW: usize = 127;
    pub const MAX_BLOCK_WINDOW: usize = 31;

    fn check(&self) -> Result<()> {
        for (name, side, most) in [
            ("search-window", self.search_window, Self::MAX_SEARCH_WINDOW),
            ("block-window", self.block_window, Self::MAX_BLOCK_WINDOW),
        ] {
            if side.is_multiple_of(2) || !(3..=most).contains(&side) {
                return Err(Error::Invalid(format!(
                    "{name} is {side}: use an odd number from 3 to {most}"
                )));
            }
        }
        check_grid(self.grid)
    }
}

impl Default for BlockMatchSettings {
    fn default() -> Self {
        Self {
            search_window: 21,
            block_window: 7,
            grid: 1,
            anchor: Anchor::Previous,
        }
    }
}

/// Matches each frame of a stream against the one before it. A frame's border is taken to repeat,
/// and a tie goes to the shortest offset.
pub struct BlockMatcher {
    size: Size,
    settings: BlockMatchSettings,
    tiling: Tiling,
    /// The earlier and the later frame, with a margin that spares the search every bounds check.
    padded: [Image<u8>; 2],
    has_frame: bool,
    offsets: Buffer<[i32; 2]>,
    /// The best score so far of each pixel; see `block_match.cl`.
    scores: Image<u32>,
    results: Pool<[f32; 2]>,
    pad: Kernel,
    search: Kernel,
    resolve: Kernel,
}

/// How the search is shared among work-groups.
struct Tiling {
    tile: Size,
    group: usize,
    offsets_per_group: usize,
    source: &'static str,
}

impl Tiling {
    fn new(device: &Device, block: usize, max_group_size: usize) -> Self {
        if device.shape() == KernelShape::Rows {
            return Self {
                tile: CPU_TILE,
                group: 1,
                offsets_per_group: usize::MAX,
                source: include_str!("search_rows.cl"),
            };
        }
        let group = max_group_size.clamp(2, GROUP_COLUMNS) & !1;
        Self {
            tile: Size::new(GROUP_COLUMNS + 1 - block, group / 2),
            group,
            offsets_per_group: OFFSETS_PER_GROUP,
            source: include_str!("search_group.cl"),
        }
    }

    fn program(&self, device: &Device, block: usize) -> Result<Program> {
        let defines = [
            ("BLOCK", block),
            ("TILE_WIDTH", self.tile.width),
            ("TILE_HEIGHT", self.tile.height),
            ("GROUP", self.group),
        ];
        device.program(
            "block_match",
            &[include_str!("block_match.cl"), self.source],
            &defines.map(|(name, value)| (name, value as i64)),
        )
    }

    fn tiles(&self, frame: Size) -> Size {
        frame.cells(self.tile.width, self.tile.height)
    }
}

impl BlockMatcher {
    pub fn new(device: &Device, size: Size, settings: &BlockMatchSettings) -> Result<Self> {
        size.check_frame()?;
        settings.check()?;
        let block = settings.block_window;
        // The compiled kernel may allow a smaller group than the device does.
        let widest = Tiling::new(device, block, device.info().max_group_size);
        let search = widest.program(device, block)?.kernel("search_blocks")?;
        let tiling = Tiling::new(device, block, search.max_group_size());
        let program = tiling.program(device, block)?;
        let tiles = tiling.tiles(size);
        let tiled = Size::new(
            tiles.width * tiling.tile.width,
            tiles.height * tiling.tile.height,
        );
        let margins = 2 * margin(settings);
        let padded = Size::new(tiled.width + margins + VECTOR, tiled.height + margins);
        Ok(Self {
            size,
            settings: *settings,
            tiling,
            padded: [Image::new(device, padded)?, Image::new(device, padded)?],
            has_frame: false,
            offsets: device.upload(&offsets_by_length(settings.search_window))?,
            scores: Image::new(device, tiled)?,
            results: Pool::new(device, size.cells(settings.grid, settings.grid).area()),
            pad: program.kernel("pad_frame")?,
            search: program.kernel("search_blocks")?,
            resolve: program.kernel("best_offsets")?,
        })
    }

    /// Takes the next frame, and gives its flow unless it is the first.
    pub fn push(&mut self, frame: &Image<u8>) -> Result<Option<Flow>> {
        frame.size().check_is(self.size)?;
        let padded = &self.padded[0];
        launch!(self.pad, Grid::over(padded.size().cells(VECTOR, 1)),
            frame: frame,
            size_px: self.size,
            margin_px: margin(&self.settings),
            padded: padded,
            padded_size_px: padded.size(),
        )?;
        self.padded.swap(0, 1);
        if !std::mem::replace(&mut self.has_frame, true) {
            return Ok(None);
        }

        let BlockMatchSettings { grid, anchor, .. } = self.settings;
        let [earlier, later] = &self.padded;
        let (blocks, searched, sign) = match anchor {
            Anchor::Previous => (earlier, later, 1),
            Anchor::Current => (later, earlier, -1),
        };
        self.search(blocks, searched)?;
        let vectors = self.results.take()?;
        launch!(self.resolve, Grid::over(self.size.cells(grid, grid)),
            scores: &self.scores,
            scores_pitch_px: self.scores.pitch(),
            offsets_px: &self.offsets,
            size_px: self.size,
            grid_px: grid,
            direction: sign,
            vectors_px: &vectors,
        )?;
        vectors.device().flush()?;
        Ok(Some(Flow {
            vectors,
            frame: self.size,
            grid,
            anchor,
            still: false,
            confidence: None,
        }))
    }

    /// Forgets the last frame.
    pub fn reset(&mut self) {
        self.has_frame = false;
    }

    fn search(&self, blocks: &Image<u8>, searched: &Image<u8>) -> Result<()> {
        let (tiles, count) = (self.tiling.tiles(self.size), self.offsets.len());
        let per_launch = MAX_LAUNCH_WORK / self.size.area();
        for first in (0..count).step_by(per_launch) {
            let ranks = per_launch.min(count - first);
            let shares = ranks.div_ceil(self.tiling.offsets_per_group);
            launch!(self.search, Grid::groups([shares, tiles.area()], [self.tiling.group, 1]),
                blocks: blocks,
                searched: searched,
                pitch_px: blocks.pitch(),
                reach_px: self.settings.search_window / 2,
                tiles_across: tiles.width,
                offsets_px: &self.offsets,
                ranks: [first, first + ranks].map(|rank| rank as i32),
                scores: &self.scores,
                scores_pitch_px: self.scores.pitch(),
            )?;
        }
        Ok(())
    }
}

fn margin(settings: &BlockMatchSettings) -> usize {
    settings.search_window / 2 + settings.block_window / 2
}

/// Every `[dx, dy]` of the window, the shortest first. An offset's index is its rank.
fn offsets_by_length(window: usize) -> Vec<[i32; 2]> {
    let reach = window as i32 / 2;
    let mut offsets: Vec<_> = (-reach..=reach)
        .flat_map(|dy| (-reach..=reach).map(move |dx| [dx, dy]))
        .collect();
    offsets.sort_by_key(|[dx, dy]| dx * dx + dy * dy);
    offsets
}
