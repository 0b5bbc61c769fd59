//! Writes one clip to disk. All waiting for the disk or the encoder happens here.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, anyhow, bail};
use serde::Serialize;
use uuid::Uuid;

use super::cutter::{Cut, Part};
use super::files::{self, ClipFiles, Mark, Sighting};
use super::library::Library;
use super::mp4;
use super::muxer::Muxer;
use crate::event::Kind;
use crate::rules::{Decision, Effect, Id};
use crate::state_dir;

/// With a batch and the open fragment, a power cut loses this much of a clip. Flushing little and often
/// also keeps the event log's own flushes from queueing behind a whole clip.
const FLUSH_INTERVAL: Duration = Duration::from_secs(2);
/// The writer sleeps this long once it has caught up. Waking it and the muxer's threads for each
/// frame would cost more than their work.
const BATCH_INTERVAL: Duration = Duration::from_secs(1);
/// A clip ends at this share of its room, which leaves some for its last fragment and its index.
const MAX_SHARE: f64 = 0.75;
/// How long a sweep is waited for: by a clip that is complete, and by one that has no room.
const BRIEF_PATIENCE: Duration = Duration::from_millis(300);
const FULL_DISK_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Written {
    /// Its `clip_ready`, which is sent only if one of its events was.
    pub(super) ready: Decision,
    /// Why it ends before its time.
    pub(super) cut_short: Option<anyhow::Error>,
}

/// Returns when the clip has ended and is on disk. One that fails or shows no event is deleted.
pub(super) fn write(
    cut: Cut,
    (id, name): (&Id, &str),
    library: &Library,
) -> anyhow::Result<Written> {
    let path = files::new_path(name, SystemTime::now(), cut.first_event);
    let (growing, files) = (library.begin(id, &path), library.files_at(&path));
    let offer = |events: &[Uuid]| library.offer(id, &path, None, events.to_vec());
    let outcome = Output::create(&files, library).and_then(|output| output.fill(cut, offer));
    let mut written = outcome.inspect_err(|_| drop(library.remove(&path)))?;
    let events = written.ready.details.events.clone().unwrap_or_default();
    library.offer(id, &path, Some(files.bytes()), events);
    drop(growing);
    library.request_sweep(BRIEF_PATIENCE);
    written.ready.details.clip = Some(path);
    Ok(written)
}

struct Output<'a> {
    files: &'a ClipFiles,
    library: &'a Library,
    video: File,
    events: File,
    tracks: BufWriter<File>,
    flushed: Instant,
}

impl<'a> Output<'a> {
    fn create(files: &'a ClipFiles, library: &'a Library) -> anyhow::Result<Self> {
        let folder = files.video.parent().unwrap_or(&files.video);
        let failure = || format!("cannot write to {}", folder.display());
        state_dir::create_folder(folder).with_context(failure)?;
        make_room(library)?;
        let create =
            |extension| state_dir::create_file(&files.file(extension)).with_context(failure);
        Ok(Self {
            files,
            library,
            video: create(files::VIDEO)?,
            events: create(files::EVENTS)?,
            tracks: BufWriter::new(create(files::TRACKS)?),
            flushed: Instant::now(),
        })
    }

    /// `offer` gets the events so far whenever there are new ones, once the file can play.
    fn fill(mut self, cut: Cut, offer: impl Fn(&[Uuid])) -> anyhow::Result<Written> {
        let (muxer, mut clock) = (Muxer::start(&self.video, &cut.format)?, cut.clock);
        let (mut shown, mut offered, mut copied_bytes, mut cut_short) = (Vec::new(), 0, 0, None);
        // An event is marked only once the video has reached it, since that may end before.
        let mut awaited = Vec::new();
        let mut ready = Decision::new(Kind::ClipReady, Effect::HistoryOnly);
        for part in in_batches(cut.parts) {
            let at = |time| in_milliseconds(clock.elapsed(time).max(0.0));
            match part {
                None if shown.len() > offered && self.can_play() => {
                    offer(&shown);
                    offered = shown.len();
                }
                None => {}
                Some(Part::Event(time, event)) => awaited.push((at(time), event)),
                Some(Part::Tracks(time, tracks)) => {
                    let at = at(time);
                    append(&mut self.tracks, &Sighting { at, tracks })?;
                }
                Some(Part::Video(queued)) => {
                    if let Some(stamps) = clock.stamp(queued.packet.time) {
                        muxer.push(&queued.packet.buffer, stamps)?;
                        if cut.format.codec().is_copied() {
                            copied_bytes += queued.packet.buffer.size() as u64;
                        }
                    }
                    cut_short = self.check_room(copied_bytes).err();
                }
                Some(Part::Overrun) => cut_short = Some(anyhow!("the disk is too slow")),
            }
            for (at, event) in awaited.extract_if(.., |(at, _)| *at < clock.duration()) {
                append(&mut self.events, &Mark { id: event.id, at })?;
                shown.push(event.id);
                ready.details.visit = ready.details.visit.or(event.visit);
                if event.is_sent {
                    ready.effect = Effect::Sent;
                }
            }
            if cut_short.is_some() {
                break;
            }
        }
        if shown.is_empty() {
            return Err(cut_short.unwrap_or_else(|| anyhow!("its video ends before the event")));
        }
        muxer.finish()?;
        self.flush()?;
        ready.details.events = Some(shown);
        ready.details.duration = Some(in_milliseconds(clock.duration()));
        Ok(Written { ready, cut_short })
    }

    fn can_play(&self) -> bool {
        let length = File::open(&self.files.video).and_then(|video| mp4::playable_length(&video));
        matches!(length, Ok(Some(_)))
    }

    /// `copied_bytes` include the fragment that the muxer has yet to write.
    fn check_room(&mut self, copied_bytes: u64) -> anyhow::Result<()> {
        let bytes = self.video.metadata()?.len().max(copied_bytes)
            + self.tracks.get_ref().metadata()?.len();
        if bytes as f64 > MAX_SHARE * self.library.room_bytes() as f64 {
            bail!("it would not fit into clips.max-size, in which kept clips count too");
        }
        if self.flushed.elapsed() >= FLUSH_INTERVAL {
            self.flush()?;
            make_room(self.library)?;
            self.flushed = Instant::now();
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

/// Gives `None` before each sleep. Unparking the thread ends that.
fn in_batches(parts: Receiver<Part>) -> impl Iterator<Item = Option<Part>> {
    let mut has_caught_up = false;
    std::iter::from_fn(move || {
        if has_caught_up {
            std::thread::park_timeout(BATCH_INTERVAL);
        }
        let received = parts.try_recv();
        has_caught_up = matches!(received, Err(TryRecvError::Empty));
        (has_caught_up || received.is_ok()).then(|| received.ok())
    })
}

/// Has older clips deleted if the disk is nearly full, and fails if that does not help.
fn make_room(library: &Library) -> anyhow::Result<()> {
    if library.missing_reserve() > 0 {
        library.request_sweep(FULL_DISK_PATIENCE);
        if library.missing_reserve() > 0 {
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
