//! The background on the device and the tracker on the host, for one frame size.

use std::fs::File;
use std::io::BufWriter;

use flowsentry_kernels::flow::Flow;
use flowsentry_kernels::motion::{Background, CellUpdate, FrameSummary, LearningRates};
use flowsentry_kernels::{Device, Image};
use flowsentry_tracker::{
    self as tracker, CellFrame, Pace, Pacer, Params, Rect, Report, Tracker, UpstreamBox, recording,
};
use glam::Vec2;
use gst_video::VideoInfo;

use super::chroma::ChromaSampler;
use super::ignore::Polygons;
use super::settings::Settings;
use crate::failure::{Failure, Result};
use crate::input;
use crate::meta::camera::CameraMotion;

/// Names a file that gets what the tracker is given, to replay it with other parameters.
const RECORD_VARIABLE: &str = "FLOWSENTRY_TRACKER_RECORD";
/// About this many cells have a say in the camera's step. More would not make it truer.
const CAMERA_SAMPLES: usize = 512;

pub(super) struct Analysis {
    frame: Rect,
    background: Background,
    chroma: ChromaSampler,
    pub tracker: Tracker,
    pacer: Pacer,
    settings: tracker::Settings,
    /// The polygons whose cells `settings` has.
    ignore: Polygons,
    /// What the latest analysed frame showed.
    latest: Report,
    pub camera: CameraMotion,
    /// The shift, in the background's pixels, from which the cells' next flow counts.
    last_shift: Vec2,
    recording: Option<recording::Writer<BufWriter<File>>>,
}

impl Analysis {
    /// Ids go on from `last_id`.
    pub fn new(device: &Device, info: &VideoInfo, last_id: u32) -> Result<Self> {
        let frame = input::size(info);
        let background = Background::new(device, frame)?;
        let picture = [background.picture().width, background.picture().height];
        let record = |path| recording::Writer::new(BufWriter::new(File::create(path)?), picture);
        Ok(Self {
            frame: Rect::new(0.0, 0.0, frame.width as f32, frame.height as f32),
            chroma: ChromaSampler::new(info, background.chroma_size(), 2 * background.reduction()),
            background,
            tracker: Tracker::new(picture, Params::default(), last_id),
            pacer: Pacer::default(),
            settings: tracker::Settings::default(),
            ignore: Polygons::default(),
            latest: Report::default(),
            camera: CameraMotion::default(),
            last_shift: Vec2::ZERO,
            recording: std::env::var_os(RECORD_VARIABLE)
                .map(record)
                .transpose()
                .map_err(cannot_record)?,
        })
    }

    pub fn reset(&mut self) {
        let picture = self.background.picture();
        self.background.reset();
        self.tracker = Tracker::new(
            [picture.width, picture.height],
            Params::default(),
            self.tracker.last_id(),
        );
        (self.pacer, self.latest, self.last_shift) = Default::default();
    }

    /// What a frame shows, in its own pixels. `flow` leads to it, and spans `step_s`.
    pub fn analyse(
        &mut self,
        buffer: &gst::BufferRef,
        luma: &Image<u8>,
        flow: &Flow,
        step_s: f32,
        mut boxes: Option<Vec<UpstreamBox>>,
        settings: &Settings,
    ) -> Result<&Report> {
        self.configure(settings);
        (self.latest.tamper, self.camera.step_px) = (None, Vec2::ZERO);
        let scale = self.background.reduction() as f32;
        for found in boxes.iter_mut().flatten() {
            found.rect = scaled(found.rect, scale.recip());
        }
        let has_news = !flow.is_still() || boxes.is_some();
        let Pace::Analyse { step_s } = self.pacer.next(step_s, has_news, &self.tracker) else {
            return Ok(&self.latest);
        };

        let chroma = self.chroma.sample(buffer)?;
        let summary = self
            .background
            .compare(luma, chroma, flow, self.settings.strictness)?;
        let shift = Vec2::from(summary.shift_px.map(|px| px as f32));
        let whole_step = shift - std::mem::replace(&mut self.last_shift, shift);
        self.camera = CameraMotion {
            step_px: (whole_step + median_flow(summary)) * scale,
            shift_px: shift * scale,
        };
        let frame = CellFrame {
            cells: bytemuck::cast_slice(&summary.cells),
            colours: bytemuck::cast_slice(&summary.colours),
            shift_px: summary.shift_px,
            step_s,
            boxes: boxes.as_deref(),
        };
        if let Some(recording) = &mut self.recording {
            let time_s = buffer.pts().unwrap_or_default().seconds_f64();
            recording.write(time_s, &frame).map_err(cannot_record)?;
        }
        let (report, feedback) = self.tracker.update(&frame, &self.settings).ok_or_else(|| {
            Failure::Stream("the background's cells do not fit the tracker".into())
        })?;
        self.learn(&feedback)?;

        self.latest = report;
        let in_frame = |rect: &mut Rect| *rect = scaled(*rect, scale).intersection(self.frame);
        for track in &mut self.latest.tracks {
            in_frame(&mut track.rect);
            in_frame(&mut track.origin);
            track.velocity *= scale;
        }
        self.latest
            .rejected
            .iter_mut()
            .for_each(|(rect, _)| in_frame(rect));
        Ok(&self.latest)
    }

    fn configure(&mut self, settings: &Settings) {
        self.settings.mode = settings.detections.into();
        self.settings.strictness = settings.strictness();
        self.settings.explain = settings.report_candidates;
        self.settings.min_size = settings.min_size as f32;
        self.settings.min_score = settings.min_score as f32;
        self.settings.max_stationary_s = settings.max_stationary_s as f32;
        if self.ignore != settings.ignore {
            self.ignore = settings.ignore.clone();
            self.settings.ignored = self.ignore.cover(self.background.picture());
        }
        if let Some(view) = &settings.new_view
            && !self.tracker.set_view(view)
        {
            log::debug!("the view that was set is not of this picture, and is left out");
        }
    }

    fn learn(&mut self, feedback: &tracker::Feedback) -> Result<()> {
        if feedback.restart {
            self.background.reset();
            self.last_shift = Vec2::ZERO;
            return Ok(());
        }
        let updates = Vec::from_iter(feedback.updates.iter().map(|update| match update {
            tracker::CellUpdate::Learn => CellUpdate::Learn,
            tracker::CellUpdate::Hold => CellUpdate::Hold,
            tracker::CellUpdate::Replace => CellUpdate::Replace,
        }));
        let rates = LearningRates {
            mean: feedback.mean_rate,
            deviation: feedback.deviation_rate,
        };
        Ok(self.background.learn(&updates, rates)?)
    }
}

/// The part of the camera's step that a shift of whole pixels has left in the cells.
fn median_flow(summary: &FrameSummary) -> Vec2 {
    // An odd step, since with most widths an even one would stay in a few columns.
    let sample = (summary.cells.iter()).step_by((summary.cells.len() / CAMERA_SAMPLES) | 1);
    Vec2::from([0, 1].map(|axis| {
        let mut parts = Vec::from_iter(sample.clone().map(|cell| cell.flow()[axis]));
        let middle = parts.len() / 2;
        *parts.select_nth_unstable_by(middle, f32::total_cmp).1
    }))
}

fn scaled(rect: Rect, scale: f32) -> Rect {
    Rect {
        min: rect.min * scale,
        max: rect.max * scale,
    }
}

fn cannot_record(error: std::io::Error) -> Failure {
    Failure::File(format!(
        "cannot write the file that {RECORD_VARIABLE} names: {error}"
    ))
}
