//! Writes one clip to disk. All waiting for the disk or the encoder happens here.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, anyhow, bail};
use serde::Serialize;

use super::cutter::{self, Part};
use super::muxer::Muxer;
use super::retention::Retention;
use super::store::{self, Clip, Frame, Mark};
use crate::event::Details;
use crate::state_dir;

/// With a batch and the open fragment, a power cut loses this much of a clip. Flushing little and often
/// also keeps the event log's own flushes from queueing behind a whole clip.
const FLUSH_INTERVAL: Duration = Duration::from_secs(2);
/// The writer sleeps this long once it has caught up. Waking it and the muxer's threads for each
/// frame would cost more than their work.
const BATCH_INTERVAL: Duration = Duration::from_secs(1);
/// A clip ends at this share of `max-size`, which leaves room for its last fragment and its index.
const MAX_SHARE: f64 = 0.75;

pub(super) struct Written {
    /// For the `clip_ready` event.
    pub(super) details: Details,
    /// Why it ends before its time.
    pub(super) cut_short: Option<anyhow::Error>,
}

/// Returns when the clip has ended and is on disk. One that fails or shows no event is deleted.
pub(super) fn write(
    source: cutter::Clip,
    camera: &str,
    retention: &Retention,
) -> anyhow::Result<Written> {
    let relative = Clip::new(camera, SystemTime::now(), source.first_event).path;
    let clip = Clip {
        path: retention.state_dir.join(&relative),
    };
    let outcome = Files::create(&clip, retention).and_then(|files| files.fill(source, retention));
    let mut written = outcome.inspect_err(|_| drop(clip.remove()))?;
    written.details.clip = Some(relative.to_string_lossy().into_owned());
    Ok(written)
}

struct Files {
    video: File,
    events: File,
    tracks: BufWriter<File>,
}

impl Files {
    fn create(clip: &Clip, retention: &Retention) -> anyhow::Result<Self> {
        let folder = clip.path.parent().unwrap_or(&retention.state_dir);
        let failure = || format!("cannot write to {}", folder.display());
        state_dir::create_folder(folder).with_context(failure)?;
        make_room(retention)?;
        let create =
            |extension| state_dir::create_file(&clip.file(extension)).with_context(failure);
        let video = create(store::VIDEO)?;
        // Keeps retention off the clip. Where there are no locks, it is still the last to go.
        let _ = video.lock();
        Ok(Self {
            video,
            events: create(store::EVENTS)?,
            tracks: BufWriter::new(create(store::TRACKS)?),
        })
    }

    fn fill(mut self, source: cutter::Clip, retention: &Retention) -> anyhow::Result<Written> {
        let muxer = Muxer::start(&self.video, &source.format)?;
        let (mut clock, mut flushed) = (source.clock, Instant::now());
        let (mut marks, mut copied_bytes, mut cut_short) = (Vec::new(), 0, None);
        for part in in_batches(source.parts) {
            let at = |time| in_milliseconds(clock.elapsed(time).max(0.0));
            match part {
                Part::Event(time, id) => {
                    let mark = Mark { id, at: at(time) };
                    append(&mut self.events, &mark)?;
                    marks.push(mark);
                }
                Part::Tracks(time, tracks) => {
                    let at = at(time);
                    append(&mut self.tracks, &Frame { at, tracks })?;
                }
                Part::Video(queued) => {
                    if let Some(stamps) = clock.stamp(queued.packet.time) {
                        muxer.push(&queued.packet.buffer, stamps)?;
                        if source.format.codec().is_copied() {
                            copied_bytes += queued.packet.buffer.size() as u64;
                        }
                    }
                    cut_short = self.check_room(copied_bytes, retention, &mut flushed).err();
                }
                Part::Overrun => cut_short = Some(anyhow!("the disk is too slow")),
            }
            if cut_short.is_some() {
                break;
            }
        }
        marks.retain(|mark| mark.at < clock.duration());
        if marks.is_empty() {
            return Err(cut_short.unwrap_or_else(|| anyhow!("its video ends before the event")));
        }
        muxer.finish()?;
        self.flush()?;
        // What fails here fails at the next sweep too, which reports it.
        let _ = retention.apply();
        let details = Details {
            events: Some(marks.iter().map(|mark| mark.id).collect()),
            duration: Some(in_milliseconds(clock.duration())),
            ..Details::default()
        };
        Ok(Written { details, cut_short })
    }

    /// `copied_bytes` include the fragment that the muxer has yet to write.
    fn check_room(
        &mut self,
        copied_bytes: u64,
        retention: &Retention,
        flushed: &mut Instant,
    ) -> anyhow::Result<()> {
        let bytes = self.video.metadata()?.len().max(copied_bytes)
            + self.tracks.get_ref().metadata()?.len();
        if bytes as f64 > MAX_SHARE * retention.max_bytes as f64 {
            bail!("it would not fit into clips.max-size");
        }
        if flushed.elapsed() >= FLUSH_INTERVAL {
            self.flush()?;
            make_room(retention)?;
            *flushed = Instant::now();
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tracks.flush()?;
        [&self.video, &self.events, self.tracks.get_ref()]
            .into_iter()
            .try_for_each(File::sync_data)
    }
}

/// Unparking the thread ends its sleep.
fn in_batches(parts: Receiver<Part>) -> impl Iterator<Item = Part> {
    std::iter::from_fn(move || {
        loop {
            match parts.try_recv() {
                Err(TryRecvError::Empty) => std::thread::park_timeout(BATCH_INTERVAL),
                received => return received.ok(),
            }
        }
    })
}

/// Deletes older clips if the disk is nearly full, and fails if that does not help.
fn make_room(retention: &Retention) -> anyhow::Result<()> {
    if retention.missing_reserve() > 0 {
        let deleted = retention.apply();
        if retention.missing_reserve() > 0 {
            deleted.context("the disk is nearly full, and old clips cannot be deleted")?;
            bail!("the disk is nearly full, and the rest is kept for events");
        }
    }
    Ok(())
}

fn append(file: &mut impl Write, line: &impl Serialize) -> anyhow::Result<()> {
    Ok(file.write_all((serde_json::to_string(line)? + "\n").as_bytes())?)
}

fn in_milliseconds(seconds: f64) -> f64 {
    (seconds * 1e3).round() / 1e3
}
