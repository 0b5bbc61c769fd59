//! Pyramidal Lucas-Kanade (Bouguet) with a forward-backward check.

use super::{PointSettings, check_range};
use crate::device::{Grid, Kernel, launch};
use crate::pyramid::{APRON, Pyramid};
use crate::{Access, Buffer, Device, Error, Image, KernelShape, Quality, Result, Size};

/// Work-items that share a point on a GPU: one warp, and within every device's limit.
const GROUP: usize = 32;
/// As many as `follow_points` has parameters for.
const MAX_LEVELS: usize = 8;
/// On one level, for the estimates of time.
const TYPICAL_STEPS: usize = 3;
const MIN_WINDOW: usize = 5;
/// Window samples in one launch if no point stops early; a GPU's driver ends long jobs.
const MAX_LAUNCH_WORK: usize = 1 << 29;

/// What became of a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    Followed,
    /// It starts or ends outside the picture.
    Outside,
    /// Its window is flat or a straight edge, which does not fix a position.
    Featureless,
    /// The way back does not lead to the start, or the windows differ: it was hidden or lost.
    Mismatched,
}

/// Where one of the caller's points went. The numbers hold only if it was [`Status::Followed`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Match {
    pub status: Status,
    /// Its motion, in pixels.
    pub dx: f32,
    pub dy: f32,
    /// As [`Point::error`](super::Point::error).
    pub error: f32,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Query {
    pub start: [f32; 2],
    pub guess: [f32; 2],
}

/// Follows points that the caller chooses from one frame into the next.
pub struct LucasKanade {
    size: Size,
    /// Of the earlier and the later frame.
    pyramids: [Pyramid; 2],
    frames: usize,
    levels: usize,
    iterations: usize,
    /// Work-items for each point.
    group: usize,
    queries: Buffer<Query>,
    /// `dx, dy, error, status` for each query.
    answers: Buffer<[f32; 4]>,
    follow: Kernel,
}

impl LucasKanade {
    pub fn new(device: &Device, size: Size, settings: &PointSettings) -> Result<Self> {
        size.check_frame()?;
        let (window, iterations) = match settings.quality {
            Quality::Fast => (9, 10),
            Quality::Balanced => (13, 20),
            Quality::Accurate => (15, 40),
        };
        let window = settings.window.unwrap_or(window);
        let iterations = settings.iterations.unwrap_or(iterations);
        let most = PointSettings::MAX_WINDOW;
        if window.is_multiple_of(2) || !(MIN_WINDOW..=most).contains(&window) {
            return Err(Error::Invalid(format!(
                "window is {window}: use an odd number from {MIN_WINDOW} to {most}"
            )));
        }
        check_range("iterations", iterations, PointSettings::MAX_ITERATIONS)?;
        let levels = match settings.levels {
            Some(0) => return Err(Error::Invalid("levels is 0: use 1 or more".into())),
            Some(levels) => levels.min(1 + Pyramid::coarsest_level(size, MIN_WINDOW)),
            // Down to where the window covers half of the picture's height.
            None => 1 + Pyramid::coarsest_level(size, 2 * window),
        }
        .min(MAX_LEVELS);

        let (group, source) = match device.shape() {
            KernelShape::Rows => (1, include_str!("window_rows.cl")),
            _ => (GROUP, include_str!("window_group.cl")),
        };
        let defines = [("WINDOW", window), ("GROUP", group), ("APRON", APRON)];
        let program = device.program(
            "lucas_kanade",
            &[
                include_str!("window.cl"),
                source,
                include_str!("lucas_kanade.cl"),
            ],
            &defines.map(|(name, value)| (name, value as i64)),
        )?;
        let per_launch = MAX_LAUNCH_WORK / (2 * levels * iterations * window * window);
        let capacity = settings.max_points.clamp(256, per_launch.max(256));
        let pyramid = || Pyramid::padded(device, size, 0..=levels - 1);
        Ok(Self {
            size,
            pyramids: [pyramid()?, pyramid()?],
            frames: 0,
            levels,
            iterations,
            group,
            queries: device.mappable_buffer(capacity)?,
            answers: device.mappable_buffer(capacity)?,
            follow: program.kernel("follow_points")?,
        })
    }

    /// Takes the next frame.
    pub fn push(&mut self, frame: &Image<u8>) -> Result<()> {
        self.pyramids[0].build(frame)?;
        self.pyramids.swap(0, 1);
        self.frames = (self.frames + 1).min(2);
        Ok(())
    }

    /// Follows each `[x, y]` in the last frame but one into the last frame. Waits for the device.
    pub fn track(&mut self, points: &[[f32; 2]]) -> Result<Vec<Match>> {
        let query = |&start| Query {
            start,
            guess: [0.0; 2],
        };
        self.search(&points.iter().map(query).collect::<Vec<_>>(), || Ok(()))
    }

    /// Forgets the frames.
    pub fn reset(&mut self) {
        self.frames = 0;
    }

    pub(super) fn has_pair(&self) -> bool {
        self.frames == 2
    }

    /// `meanwhile` runs once, while the device works.
    pub(super) fn search(
        &mut self,
        queries: &[Query],
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Match>> {
        if !self.has_pair() {
            return Err(Error::Invalid(
                "push two frames before tracking points".into(),
            ));
        }
        let mut meanwhile = Some(meanwhile);
        let mut matches = Vec::with_capacity(queries.len());
        for batch in queries.chunks(self.queries.len()) {
            let mut mapping = self.queries.map(Access::Replace)?;
            mapping.values_mut()?[..batch.len()].copy_from_slice(batch);
            mapping.close()?;
            self.enqueue(batch.len())?;
            self.answers.device().flush()?;
            meanwhile.take().map_or(Ok(()), |work| work())?;
            matches.extend(
                self.answers.map(Access::Read)?[..batch.len()]
                    .iter()
                    .map(decode),
            );
        }
        meanwhile.map_or(Ok(()), |work| work())?;
        Ok(matches)
    }

    fn enqueue(&self, count: usize) -> Result<()> {
        let level =
            |frame: usize, level: usize| self.pyramids[frame].level(level.min(self.levels - 1));
        let grid =
            Grid::groups([count, 1], [self.group, 1]).looping(TYPICAL_STEPS * (self.levels + 2));
        // Both pyramids, each a third larger than its frame.
        launch!(self.follow, grid.moving(2 * size_of::<u16>() * self.size.area() * 4 / 3),
            earlier0: level(0, 0), earlier1: level(0, 1), earlier2: level(0, 2), earlier3: level(0, 3),
            earlier4: level(0, 4), earlier5: level(0, 5), earlier6: level(0, 6), earlier7: level(0, 7),
            later0: level(1, 0), later1: level(1, 1), later2: level(1, 2), later3: level(1, 3),
            later4: level(1, 4), later5: level(1, 5), later6: level(1, 6), later7: level(1, 7),
            size_px: self.size,
            levels: self.levels,
            iterations: self.iterations,
            queries_px: &self.queries,
            answers: &self.answers,
        )
    }
}

fn decode(&[dx, dy, error, status]: &[f32; 4]) -> Match {
    let status = match status as u32 {
        0 => Status::Followed,
        1 => Status::Outside,
        2 => Status::Featureless,
        _ => Status::Mismatched,
    };
    Match {
        status,
        dx,
        dy,
        error,
    }
}
