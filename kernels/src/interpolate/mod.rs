//! Frames between frames, by carrying the flow of both directions to the wanted instant.

mod frames;
mod motion;

use std::f32::consts::PI;

pub use crate::frame::{Component, Format};
pub use frames::Plane;

use self::frames::Frames;
use self::motion::{CELL, Motion, PARTS, PLAN_BYTES};
use crate::device::{Grid, Kernel, launch};
use crate::flow::{Flow, FlowEstimator, FlowSettings};
use crate::{Buffer, Device, DmaBufPlane, Error, Image, ImagePool, Quality, Result, Size};

/// Positions between two samples at which the sampling filter is tabulated.
const PHASES: usize = 32;
/// Below 1, this widens the Lanczos window, and keeps more of the finest detail.
const WINDOW_POWER: f32 = 0.8;
/// Above the flow's default: for a picture, a close match matters more than a smooth field.
const DATA_WEIGHT: f32 = 2.0;

/// Makes frames between the last two of a stream.
///
/// ```
/// use flowsentry_kernels::interpolate::{Format, Interpolator, Plane};
/// use flowsentry_kernels::{Device, Quality, Size};
///
/// let (device, size) = (Device::open("auto")?, Size::new(64, 48));
/// let mut interpolator = Interpolator::new(&device, size, &Format::grey(), Quality::Balanced)?;
/// for grey in [100, 108] {
///     interpolator.push(&[Plane { bytes: &vec![grey; size.area()], stride: size.width }])?;
/// }
/// assert_eq!(interpolator.frame_at(0.25)?[0].read()?[0], 102);
/// # Ok::<(), flowsentry_kernels::Error>(())
/// ```
pub struct Interpolator {
    size: Size,
    frames: Frames,
    /// Frames since the last reset.
    pushed: u64,
    estimator: FlowEstimator,
    /// What `pushed` was when the estimator last got a frame, and when `motion` last got flow.
    estimated: Option<u64>,
    prepared: Option<u64>,
    motion: Motion,
    filters: Buffer<[f32; 8]>,
    results: Vec<ImagePool<u8>>,
    render: Kernel,
}

impl Interpolator {
    /// `quality` is that of the flow.
    pub fn new(device: &Device, size: Size, format: &Format, quality: Quality) -> Result<Self> {
        size.check_frame()?;
        let sources = [
            include_str!("planes.cl"),
            include_str!("motion.cl"),
            include_str!("render.cl"),
        ];
        let defines = [
            ("MARGIN", frames::MARGIN),
            ("PHASES", PHASES),
            ("PARTS", PARTS),
        ]
        .map(|(name, value)| (name, value as i64));
        let program = device.program("interpolate", &sources, &defines)?;
        let settings = FlowSettings {
            quality,
            grid: CELL,
            // More warps on the whole frame make the flow truer, but not the pictures.
            warps: (quality == Quality::Accurate).then_some(1),
            data_weight: Some(DATA_WEIGHT),
            ..FlowSettings::default()
        };
        Ok(Self {
            size,
            frames: Frames::new(device, &program, size, format)?,
            pushed: 0,
            estimator: FlowEstimator::new(device, size, &settings)?,
            estimated: None,
            prepared: None,
            motion: Motion::new(device, &program, size)?,
            filters: device.upload(&std::array::from_fn::<_, PHASES, _>(lanczos))?,
            results: format
                .plane_sizes(size)
                .into_iter()
                .map(|size| ImagePool::new(device, size))
                .collect(),
            render: program.kernel("render_component")?,
        })
    }

    /// Takes the next frame. Flow is estimated only if a frame before it is asked for.
    pub fn push(&mut self, planes: &[Plane]) -> Result<()> {
        self.frames.upload(planes)?;
        self.pushed += 1;
        Ok(())
    }

    /// As [`push`](Self::push), with no pixel touched by the host. False if the driver cannot
    /// import the frame; map it and push it.
    pub fn import(&mut self, planes: &[DmaBufPlane]) -> Result<bool> {
        let is_imported = self.frames.import(planes)?;
        self.pushed += u64::from(is_imported);
        Ok(is_imported)
    }

    /// The bytes of the planes that were taken last.
    pub fn last_frame(&self) -> &[Image<u8>] {
        &self.frames.planes
    }

    /// Uses the caller's flow for the last two frames: `forward` from the earlier to the later,
    /// and `backward` as if they had come the other way round. Each may have any grid, and has
    /// its cells in the frame that it starts from.
    pub fn use_flows(&mut self, forward: &Flow, backward: &Flow) -> Result<()> {
        self.check_pair()?;
        self.motion.prepare(&self.frames.pair, forward, backward)?;
        self.prepared = Some(self.pushed);
        Ok(())
    }

    /// Enqueues the frame at `instant`, from 0 (the last frame but one) to 1 (the last), and
    /// gives the bytes of its planes. Across a scene cut, that is the earlier frame until 1.
    pub fn frame_at(&mut self, instant: f32) -> Result<Vec<Image<u8>>> {
        if !(0.0..=1.0).contains(&instant) {
            return Err(Error::Invalid(format!(
                "the instant is {instant}: use 0 to 1"
            )));
        }
        self.check_pair()?;
        if self.prepared != Some(self.pushed) {
            self.estimate()?;
        }
        let plan = self.motion.plan(&self.frames.pair, instant)?;
        let planes = self
            .results
            .iter_mut()
            .map(ImagePool::take)
            .collect::<Result<Vec<_>>>()?;
        let [earlier, later] = &self.frames.pair;
        for (index, component) in self.frames.format.components.iter().enumerate() {
            let plane = &planes[component.plane];
            let cells = self.size.cells(CELL, CELL);
            let bytes = PLAN_BYTES * cells.area() + 5 * component.size(self.size).area();
            launch!(self.render, Grid::over(cells).moving(bytes).looping(2),
                plan: plan,
                frame_px: self.size,
                instant: instant,
                earlier: &earlier.components[index],
                later: &later.components[index],
                halved: component.halved.map(i32::from),
                filters: &self.filters,
                plane: plane,
                pitch_bytes: plane.pitch(),
                offset_bytes: component.offset,
                step_bytes: component.step,
                bits: component.bits,
                padding_bits: self.frames.format.padding_bits(component),
            )?;
        }
        Ok(planes)
    }

    /// Forgets the frames.
    pub fn reset(&mut self) {
        (self.pushed, self.estimated, self.prepared) = (0, None, None);
    }

    fn check_pair(&self) -> Result<()> {
        if self.pushed >= 2 {
            return Ok(());
        }
        Err(Error::Invalid(
            "push two frames before interpolating".into(),
        ))
    }

    fn estimate(&mut self) -> Result<()> {
        let [earlier, later] = &self.frames.pair;
        if self.estimated.take() != Some(self.pushed - 1) {
            self.estimator.reset();
            self.estimator.push(&earlier.luma)?;
        }
        let flows = self
            .estimator
            .push(&later.luma)?
            .zip(self.estimator.reverse()?);
        self.estimated = Some(self.pushed);
        flows.map_or(Ok(()), |(forward, backward)| {
            self.use_flows(&forward, &backward)
        })
    }
}

/// The six taps of a Lanczos filter that samples `phase / PHASES` past its third tap. A cubic
/// filter would soften the new frames, which then flicker against the original ones.
fn lanczos(phase: usize) -> [f32; 8] {
    let sinc = |x: f32| {
        if x == 0.0 {
            1.0
        } else {
            (PI * x).sin() / (PI * x)
        }
    };
    let taps: [f32; 8] = std::array::from_fn(|tap| {
        let distance = tap as f32 - 2.0 - phase as f32 / PHASES as f32;
        if tap < 6 {
            sinc(distance) * sinc(distance / 3.0).abs().powf(WINDOW_POWER)
        } else {
            0.0
        }
    });
    let sum: f32 = taps.iter().sum();
    taps.map(|tap| tap / sum)
}
