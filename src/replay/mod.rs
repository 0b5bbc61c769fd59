//! `flowsentry replay`: a recording through a camera's rules, with the same output each time.

mod overlay;
mod rows;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, anyhow, bail, ensure};
use gstoclvision::rules::Scene;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::{Timestamp, tz::TimeZone};
use uuid::Uuid;

use self::overlay::Overlay;
use self::rows::Rows;
use crate::config::{self, Camera, Config, Detections, Location, Model, Name};
use crate::event::{Position, Track};
use crate::history::millis;
use crate::pipeline::{self, CameraAnalysis, Feed, Next, Outcome};
use crate::rules::{Conditions, Decision, Effect};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The recording
    video: PathBuf,
    /// The config file with the camera [default: none, or the daemon's with --camera]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The camera whose settings, lines and zones apply [default: the only one]
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// The right view's recording, for a stereo camera with a right-uri
    #[arg(long, value_name = "VIDEO")]
    right: Option<PathBuf>,
    /// A YOLOX model in ONNX form, in place of the camera's
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Write the tracks of every frame as MOTChallenge rows
    #[arg(long, value_name = "FILE")]
    tracks: Option<PathBuf>,
    /// Write the video with tracks, lines, zones, counts and rejected candidates drawn on it
    #[arg(long, value_name = "FILE.mp4")]
    overlay: Option<PathBuf>,
    /// When the recording began, in RFC 3339 or local time. It dates the events, and makes `active` hours apply
    #[arg(long, value_name = "TIME")]
    start: Option<crate::history::GivenTime>,
    /// Print events as the counts take them, also those that a rule keeps from alerting
    #[arg(long)]
    counted: bool,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let named = options.config.clone();
    let needs_config = named.is_some() || options.camera.is_some();
    let source = needs_config.then(|| config::ConfigArg { config: named }.source());
    let config = pipeline::load_config_if_any(source.as_ref())?;
    let (name, camera) = choose_camera(&config, options.camera.as_deref())?;
    let camera = playing(camera, options)?;
    refuse_overwriting_input(options)?;
    let _device = flowsentry_kernels::Device::open(&config.device)?;

    let zone = config.time_zone();
    let start = options.start.as_ref().map(|start| start.in_zone(&zone));
    let mut replay = Replay {
        node: config.node,
        camera: name,
        seq: 0,
        start: start.transpose()?,
        zone,
        least_printed: if options.counted {
            Effect::CountOnly
        } else {
            Effect::Sent
        },
        analysis: CameraAnalysis::new(&camera, &config.device, options.overlay.is_some()),
        rows: None,
        overlay: None,
        progress: progress_bar()?,
        latest: None,
    };
    let played = replay.play(&camera, options);
    // What was found before a fault is still ended and written.
    let finished = replay.finish();
    played.and(finished).map(|()| ExitCode::SUCCESS)
}

fn choose_camera(config: &Config, wanted: Option<&str>) -> anyhow::Result<(Name, Camera)> {
    if wanted.is_none() && config.cameras.is_empty() {
        return Ok((Name::fixed("replay"), config.plain_camera()));
    }
    let (name, camera) = (config.choose_camera(wanted))
        .map_err(|names| anyhow!("--camera must name one of the config's cameras: {names:?}"))?;
    Ok((name.clone(), camera.clone()))
}

/// The camera with the recordings in place of its own sources.
fn playing(mut camera: Camera, options: &Options) -> anyhow::Result<Camera> {
    camera.uri = Some(Location::File(options.video.clone()));
    camera.realtime = false;
    if camera.pipeline.take().is_some() && camera.model_file().is_none() {
        let detections = std::mem::take(&mut camera.detections);
        if matches!(detections, Detections::Upstream | Detections::Both) {
            log::warn!(
                "a recording does not pass the camera's pipeline, so its detector is left out"
            );
        }
    }
    if let Some(path) = &options.model {
        camera.model = Model::File(path.clone());
        if camera.detections == Detections::Own {
            camera.detections = Detections::Auto;
        }
    }
    let right = camera
        .stereo
        .as_mut()
        .and_then(|stereo| stereo.right_uri.as_mut());
    match (right, &options.right) {
        (Some(location), Some(path)) => *location = Location::File(path.clone()),
        (Some(_), None) => bail!("the camera is a stereo pair; give the right view with --right"),
        (None, Some(_)) => bail!("--right needs a camera that has stereo.right-uri"),
        (None, None) => {}
    }
    Ok(camera)
}

fn refuse_overwriting_input(options: &Options) -> anyhow::Result<()> {
    let identity = |path: &PathBuf| {
        path.metadata()
            .ok()
            .filter(|file| file.is_file())
            .map(|file| (file.dev(), file.ino()))
    };
    let inputs = [
        Some(&options.video),
        options.right.as_ref(),
        options.config.as_ref(),
        options.model.as_ref(),
    ];
    let inputs: Vec<_> = inputs.into_iter().flatten().filter_map(identity).collect();
    for output in options.tracks.iter().chain(&options.overlay) {
        let is_input = identity(output).is_some_and(|file| inputs.contains(&file));
        ensure!(
            !is_input,
            "{} is an input; write to another file",
            output.display()
        );
    }
    ensure!(
        options.tracks.is_none() || options.tracks != options.overlay,
        "--tracks and --overlay name the same file"
    );
    Ok(())
}

/// Counts milliseconds of video. It shows only on a terminal.
fn progress_bar() -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}  {eta} left")?;
    Ok(ProgressBar::no_length().with_style(style))
}

struct Replay {
    node: Name,
    camera: Name,
    seq: u64,
    start: Option<SystemTime>,
    zone: TimeZone,
    least_printed: Effect,
    analysis: CameraAnalysis,
    rows: Option<Rows>,
    overlay: Option<Overlay>,
    progress: ProgressBar,
    latest: Option<Position>,
}

impl Replay {
    fn play(&mut self, camera: &Camera, options: &Options) -> anyhow::Result<()> {
        let in_video = || options.video.display().to_string();
        let mut feed = Feed::open(camera, None, None)?;
        let mut analysed: Option<(Position, Outcome)> = None;
        let mut scene = Scene::new(self.analysis.rules());
        loop {
            let frame = match feed.next().with_context(in_video)? {
                Next::Frame(frame) => frame,
                Next::Waiting => continue,
                Next::Ended if self.latest.is_none() => bail!("{}: it has no pictures", in_video()),
                Next::Ended => break,
            };
            if let Some(fault) = feed.take_hardware_fault() {
                log::warn!("decoding in software, because {fault}");
            }
            let at = frame.position;
            if self.latest.replace(at).is_none() {
                // Only now, so that a mistyped video does not empty an earlier result.
                self.rows = options.tracks.as_deref().map(Rows::create).transpose()?;
                if let Some(duration) = feed.duration() {
                    self.progress.set_length(duration.as_millis() as u64);
                }
            }
            let conditions = self.conditions_at(at, &options.video);
            if frame.is_due
                && let Some(mut outcome) =
                    self.analysis.analyse(&frame, &|| conditions, &|| false)?
            {
                let rejected = std::mem::take(&mut outcome.rejected);
                scene.update(self.analysis.rules(), at, &outcome.decisions, rejected);
                self.print(&outcome.decisions, at)?;
                analysed = Some((at, outcome));
            }
            self.progress.set_position(at.time.as_millis() as u64);

            let Some((analysed_at, outcome)) = &analysed else {
                continue;
            };
            let seconds = (at.time - analysed_at.time).as_secs_f32();
            let tracks = self.analysis.rules().tracks();
            scene.tracks = tracks.map(|track| predicted(track, seconds)).collect();
            scene.position = at;
            if let Some(rows) = &mut self.rows {
                rows.write(at.frame, outcome.source_size, &scene.tracks)?;
            }
            if let Some(path) = &options.overlay {
                let picture = match camera.stereo {
                    Some(_) => &outcome.picture,
                    None => &frame.sample,
                };
                let overlay = match &mut self.overlay {
                    Some(overlay) => overlay,
                    none => none.insert(Overlay::create(path, picture, frame.step)?),
                };
                overlay.draw(picture, &frame, &scene)?;
            }
        }
        if let Some(shortfall) = feed.shortfall() {
            log::warn!("{}: {shortfall}", in_video());
        }
        if let damaged @ 1.. = feed.traffic().damaged {
            log::warn!("{}: {damaged} damaged frames were left out", in_video());
        }
        Ok(())
    }

    fn finish(mut self) -> anyhow::Result<()> {
        let ends = self.analysis.close();
        self.print(&ends, self.latest.unwrap_or_default())?;
        self.rows.map_or(Ok(()), Rows::finish)?;
        self.overlay.map_or(Ok(()), Overlay::finish)?;
        self.progress.finish_and_clear();
        Ok(())
    }

    fn print(&mut self, decisions: &[Decision], at: Position) -> anyhow::Result<()> {
        let time = self.start.unwrap_or(UNIX_EPOCH) + at.time;
        for decision in decisions {
            if decision.effect < self.least_printed {
                continue;
            }
            self.seq += 1;
            let mut event = decision.to_event(Uuid::nil(), &self.node, &self.camera, time, at);
            event.seq = self.seq;
            event.id = self.id_at(at, serde_json::to_string(&event.details)?);

            let line = serde_json::to_string(&event)?;
            self.progress
                .suspend(|| writeln!(std::io::stdout(), "{line}"))
                .context("cannot write to standard output")?;
            self.progress.set_message(format!("{} events", self.seq));
        }
        Ok(())
    }

    fn conditions_at(&self, at: Position, video: &Path) -> Conditions {
        let time = (self.start).and_then(|start| Timestamp::try_from(start + at.time).ok());
        Conditions {
            local_time: time.map(|time| self.zone.to_datetime(time)),
            is_disarmed: false,
            next_visit: self.id_at(at, video.file_name()),
        }
    }

    /// The same event or visit has the same id on every run, and another recording's has another.
    fn id_at(&self, at: Position, subject: impl Hash) -> Uuid {
        let mut digest = DefaultHasher::new();
        (&*self.camera, self.seq, subject).hash(&mut digest);
        let mut tail = [0; 10];
        tail[..2].copy_from_slice(&(self.seq as u16).to_be_bytes());
        tail[2..].copy_from_slice(&digest.finish().to_be_bytes());
        let time = millis(self.start.unwrap_or(UNIX_EPOCH) + at.time);
        uuid::Builder::from_unix_timestamp_millis(time as u64, &tail).into_uuid()
    }
}

/// Where a track will be after `seconds`, for the frames between two analysed ones.
fn predicted(mut track: Track, seconds: f32) -> Track {
    track.bounds[0] += track.velocity[0] * seconds;
    track.bounds[1] += track.velocity[1] * seconds;
    track
}
