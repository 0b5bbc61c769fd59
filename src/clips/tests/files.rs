//! Real streams through the writer to files, which FFmpeg reads, and their retention.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use gst::prelude::*;
use serde_json::{Value, json};
use uuid::Uuid;

use super::settings;
use crate::clips::cutter::{self, Analysed, Cutter, Trigger};
use crate::clips::ring::Format;
use crate::clips::sweep::Limit;
use crate::clips::{ClipFiles, Library, files, writer};
use crate::config::Config;
use crate::event::Track;
use crate::event_log::EventLog;
use crate::task::Task;

const PATIENCE: Duration = Duration::from_secs(50);
const H264: &str = "x264enc speed-preset=ultrafast threads=1 key-int-max=10";
/// Of the 50 frames, at 10 a second. This one's picture is white.
const EVENT_FRAME: u64 = 25;
/// Of all frames.
static ARRIVAL: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Cuts the clip of one event from a stream that `encoder` makes of a `videotestsrc` pattern.
fn cut(pattern: &str, encoder: &str, rotation: u32) -> (Cutter, cutter::Cut) {
    let mut cutter = Cutter::new(&settings(json!({"before": "1s", "after": "1m"})));
    let line = format!(
        "videotestsrc name=source pattern={pattern} num-buffers=50 \
         ! video/x-raw,format=I420,width=96,height=64,framerate=10/1 ! {encoder} \
         ! appsink name=sink sync=false"
    );
    let pipeline: gst::Bin = gst::parse::launch(&line).unwrap().downcast().unwrap();
    let source = pipeline
        .by_name("source")
        .unwrap()
        .static_pad("src")
        .unwrap();
    source.add_probe(gst::PadProbeType::BUFFER, |_, info| {
        let frame = info.buffer_mut().unwrap().make_mut();
        if frame.offset() == EVENT_FRAME {
            frame.map_writable().unwrap()[..96 * 64].fill(235);
        }
        gst::PadProbeReturn::Ok
    });
    let sink: gst_app::AppSink = pipeline.by_name("sink").unwrap().downcast().unwrap();
    pipeline.set_state(gst::State::Playing).unwrap();
    let (mut first, now) = (None, *ARRIVAL);
    while let Ok(sample) = sink.pull_sample() {
        let (buffer, caps) = (sample.buffer().unwrap(), sample.caps_owned().unwrap());
        first = first.or(buffer.pts());
        cutter.push(buffer, Format { caps, rotation }, now);
    }
    pipeline.set_state(gst::State::Null).unwrap();
    let clip = cutter.analysed(Analysed {
        timestamp: Some(first.unwrap() + gst::ClockTime::from_mseconds(100 * EVENT_FRAME)),
        decoded: now,
        tracks: vec![Track::default()],
        visit: None,
        events: &[Trigger {
            id: Uuid::now_v7(),
            is_sent: true,
            visit: None,
        }],
    });
    (cutter, clip.unwrap().unwrap())
}

/// A state folder's clips. Nothing sweeps them by itself.
struct Shelves {
    library: Library,
    storing: Task,
}

impl Shelves {
    /// `clips` is the config's table, or `null`.
    fn open(state_dir: &Path, clips: Value) -> Self {
        let keys = json!({"state-dir": state_dir, "clips": clips});
        let config = Config::default().origin.with_patch(keys).unwrap();
        let (log, storing) = EventLog::open(&config).unwrap();
        let library = Library::new(&config, &log);
        library.configure(&config);
        Self { library, storing }
    }

    fn write(&self, cut: cutter::Cut, camera: &str) -> anyhow::Result<writer::Written> {
        writer::write(cut, (&camera.into(), camera), &self.library)
    }

    fn wait_for(&self, event: Uuid) -> ClipFiles {
        let began = Instant::now();
        loop {
            if let Some(path) = self.library.log.history().clip(event).unwrap() {
                return self.library.files(&path).unwrap();
            }
            assert!(began.elapsed() < PATIENCE, "the clip is not offered");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Shelves {
    fn drop(&mut self) {
        self.storing.stop_by(Instant::now() + PATIENCE);
    }
}

/// As a daemon does when it starts. Returns whether the event's clip is offered then.
fn is_offered_after_a_sweep(state_dir: &Path, event: Uuid) -> bool {
    Shelves::open(state_dir, json!({})).library.sweep();
    crate::history::History::new(state_dir)
        .clip(event)
        .unwrap()
        .is_some()
}

fn ffprobe(arguments: &[&str]) -> Value {
    let mut command = Command::new("ffprobe");
    let output = command
        .args(["-v", "error", "-of", "json"])
        .args(arguments)
        .output();
    serde_json::from_slice(&output.expect("ffprobe (package ffmpeg)").stdout).unwrap()
}

fn stream_of(video: &Path) -> Value {
    ffprobe(&["-count_frames", "-show_streams", video.to_str().unwrap()])["streams"][0].clone()
}

/// When a player shows the white frame.
fn white_frames(video: &Path) -> Vec<f64> {
    let input = format!("movie={},signalstats", video.display());
    let frames = ffprobe(&["-f", "lavfi", "-show_frames", &input])["frames"].take();
    let number = |text: &Value| text.as_str().unwrap().parse::<f64>().unwrap();
    let is_white = |frame: &&Value| number(&frame["tags"]["lavfi.signalstats.YAVG"]) > 128.0;
    let white = frames.as_array().unwrap().iter().filter(is_white);
    white.map(|frame| number(&frame["pts_time"])).collect()
}

#[test]
fn any_stream_gives_an_mp4_that_shows_the_event_when_its_mark_says() {
    let h265 = "x265enc speed-preset=ultrafast key-int-max=10 \
                option-string=pools=none:log-level=0:scenecut=0 ! h265parse config-interval=-1";
    for (encoder, tag, first_frame) in [
        (
            &*format!("{H264} ! video/x-h264,stream-format=byte-stream"),
            "avc1",
            10,
        ),
        (
            &format!("{H264} bframes=3 b-adapt=false b-pyramid=true"),
            "avc1",
            10,
        ),
        (h265, "hvc1", 10),
        ("jpegenc", "avc1", 15),
        (
            "videoconvert ! videoscale ! video/x-raw,format=RGB,width=95,height=63",
            "avc1",
            15,
        ),
        ("avenc_mpeg4 gop-size=10 ! mpeg4videoparse", "avc1", 10),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (_, source) = cut("black", encoder, 0);
        let event = source.first_event;
        let shelves = Shelves::open(folder.path(), json!({}));
        let (details, clip) = (
            shelves.write(source, "..").unwrap().ready.details,
            shelves.wait_for(event),
        );
        assert_eq!(clip.video, folder.path().join(details.clip.unwrap()));

        let (stream, frames) = (stream_of(&clip.video), 50 - first_frame);
        assert_eq!(stream["codec_tag_string"], tag, "{encoder}");
        assert!(
            stream["pix_fmt"].as_str().unwrap().ends_with("420p"),
            "{stream}"
        );
        assert_eq!(stream["nb_read_frames"], frames.to_string(), "{encoder}");
        assert_eq!(details.duration, Some(frames as f64 / 10.0), "{encoder}");
        let at = (EVENT_FRAME - first_frame) as f64 / 10.0;
        assert_eq!(white_frames(&clip.video), [at], "{encoder}");
        let notes = json!(clip.annotations());
        assert_eq!(notes["events"], json!([{"id": event, "at": at}]));
        assert_eq!(notes["frames"][0]["at"], at);
    }
}

#[test]
fn a_clip_plays_turned_while_it_is_written_and_wherever_it_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let (cutter, source) = cut("black", H264, 90);
    let (event, shelves) = (source.first_event, Shelves::open(folder.path(), json!({})));
    let frames_of = |stream: &Value| stream["nb_read_frames"].as_str()?.parse::<u32>().ok();
    let (copy, library) = (folder.path().join("copy.mp4"), shelves.library.clone());
    let writing =
        std::thread::spawn(move || writer::write(source, (&"yard".into(), "yard"), &library));
    // The last of the four seconds is still in the muxer.
    let (clip, began) = (shelves.wait_for(event), Instant::now());
    let bytes = loop {
        assert!(began.elapsed() < PATIENCE, "the clip does not grow");
        fs::copy(&clip.video, &copy).unwrap();
        if frames_of(&stream_of(&copy)).expect("what is offered plays") >= 30 {
            break fs::read(&copy).unwrap();
        }
    };
    let limit = |size: &str| {
        let keys = json!({"clips": {"max-size": size}});
        shelves
            .library
            .configure(&Config::default().origin.with_patch(keys).unwrap());
    };
    limit("1B");
    shelves.library.sweep();
    assert!(clip.video.exists());
    limit("1GB");
    drop(cutter);
    writing.join().unwrap().unwrap();
    assert_eq!(stream_of(&clip.video)["side_data_list"][0]["rotation"], -90);

    let index = |kind: &[u8]| bytes.windows(4).rposition(|it| it == kind).unwrap() - 4;
    let (first, last) = (index(b"moov"), index(b"moof"));
    for length in [
        0,
        first / 2,
        first + 40,
        last - 20,
        last + 6,
        last + 120,
        bytes.len() - 1,
    ] {
        let killed = tempfile::tempdir().unwrap();
        let video = killed
            .path()
            .join(clip.video.strip_prefix(folder.path()).unwrap());
        fs::create_dir_all(video.parent().unwrap()).unwrap();
        fs::write(&video, &bytes[..length]).unwrap();
        fs::copy(
            clip.file(files::EVENTS),
            video.with_extension(files::EVENTS),
        )
        .unwrap();
        let can_play = length > first + 40;
        assert_eq!(
            is_offered_after_a_sweep(killed.path(), event),
            can_play,
            "{length}"
        );
        if can_play {
            let stream = stream_of(&video);
            assert!(frames_of(&stream) >= Some(20), "{length}: {stream}");
            assert_eq!(stream["side_data_list"][0]["rotation"], -90);
        }
    }
}

#[test]
fn a_clip_that_outgrows_max_size_is_cut_short_and_kept_only_if_it_shows_its_event() {
    let write = |max_size: &str| {
        let folder = tempfile::tempdir().unwrap();
        // Each frame has about 5 kB, and the event's is the clip's sixteenth.
        let (_, source) = cut("snow", &format!("{H264} pass=quant quantizer=20"), 0);
        let event = source.first_event;
        let written =
            Shelves::open(folder.path(), json!({"max-size": max_size})).write(source, "yard");
        assert_eq!(
            is_offered_after_a_sweep(folder.path(), event),
            written.is_ok()
        );
        written
    };
    assert!(write("50kB").is_err_and(|cause| cause.to_string().contains("max-size")));
    let written = write("160kB").unwrap();
    assert!(written.cut_short.unwrap().to_string().contains("max-size"));
    assert!((1.6..3.0).contains(&written.ready.details.duration.unwrap()));
}

#[test]
fn a_clip_for_which_the_kept_ones_leave_no_room_is_refused_and_not_announced() {
    let folder = tempfile::tempdir().unwrap();
    // Each has about 200 kB.
    let source = || cut("snow", &format!("{H264} pass=quant quantizer=20"), 0).1;
    let first = source();
    let event = first.first_event;
    Shelves::open(folder.path(), json!({}))
        .write(first, "yard")
        .unwrap();
    let keep = format!(
        "INSERT INTO events (uuid, time, series, payload, visit) VALUES (x'{}', 0, 0, '', 1);
         INSERT INTO visits (uuid, camera, time, vouched, duration, is_open, alerted, labels, tracks, kept)
         VALUES (1, 'yard', 0, 0, 0, FALSE, TRUE, '[]', '[]', TRUE)",
        event.simple()
    );
    let file = rusqlite::Connection::open(folder.path().join("outbox.sqlite"));
    file.unwrap().execute_batch(&keep).unwrap();

    let shelves = Shelves::open(folder.path(), json!({"max-size": "200kB"}));
    shelves.library.sweep();
    let written = shelves.write(source(), "yard");
    assert!(written.is_err_and(|cause| cause.to_string().contains("kept clips")));
    shelves.wait_for(event);
}

#[test]
fn no_event_past_the_end_of_a_clip_leads_to_it() {
    let folder = tempfile::tempdir().unwrap();
    let (mut cutter, source) = cut("black", H264, 0);
    let (first, id) = (source.first_event, Uuid::now_v7());
    let late = Trigger {
        id,
        is_sent: true,
        visit: None,
    };
    // As when the analysis is ahead of the stream that is recorded.
    let joined = cutter.analysed(Analysed {
        timestamp: None,
        decoded: *ARRIVAL + Duration::from_secs(2),
        tracks: Vec::new(),
        visit: None,
        events: &[late],
    });
    assert!(joined.unwrap().is_none());
    drop(cutter);
    let written = Shelves::open(folder.path(), json!({})).write(source, "yard");
    let video = folder
        .path()
        .join(written.unwrap().ready.details.clip.unwrap());
    // A sweep that finds no row yet goes by this list.
    assert_eq!(ClipFiles { video }.events(), [first]);
}

#[test]
fn a_row_leads_to_no_file_but_a_clips() {
    let folder = tempfile::tempdir().unwrap();
    let shelves = Shelves::open(folder.path(), json!({}));
    fs::create_dir_all(folder.path().join("clips/yard")).unwrap();
    let own = folder.path().join("own.mp4");
    for path in [
        "own.mp4",
        "clips/../own.mp4",
        "clips/yard/../../own.mp4",
        own.to_str().unwrap(),
    ] {
        fs::write(&own, "").unwrap();
        assert_eq!(shelves.library.files(path), None);
        shelves.library.remove(path).unwrap();
        assert!(own.exists(), "{path}");
    }
}

#[test]
fn the_camera_that_holds_most_loses_its_oldest_and_other_files_stay() {
    let (folder, now) = (tempfile::tempdir().unwrap(), SystemTime::now());
    let ages = [
        ("yard", 9),
        ("door", 6),
        ("yard", 4),
        ("yard", 3),
        ("yard", 2),
        ("yard", 1),
    ];
    let clips = ages.map(|(camera, days)| {
        let video = folder
            .path()
            .join(files::new_path(camera, now, Uuid::now_v7()));
        fs::create_dir_all(video.parent().unwrap()).unwrap();
        let clip = ClipFiles { video };
        for file in clip.all().map(|path| File::create(path).unwrap()) {
            file.set_len(1000).unwrap();
            file.set_modified(now - Duration::from_hours(24 * days))
                .unwrap();
        }
        clip
    });
    let foreign = [
        clips[0].file("mp4.keep"),
        folder.path().join("clips/yard/mine.mp4"),
    ];
    foreign
        .iter()
        .for_each(|path| fs::write(path, [0; 9000]).unwrap());
    let sweep = |table| {
        let shelves = Shelves::open(folder.path(), table);
        shelves.library.sweep();
        let left = |clip: &ClipFiles| clip.all().iter().filter(|path| path.exists()).count();
        let reach = shelves.library.reach(&"yard".into()).unwrap();
        let days = now.duration_since(reach.since).unwrap().as_secs() / (24 * 3600);
        (clips.each_ref().map(left), days, reach.limited_by)
    };
    assert_eq!(sweep(json!({})), ([3; 6], 9, None));
    assert_eq!(
        sweep(json!({"keep": "1week"})),
        ([0, 3, 3, 3, 3, 3], 4, Some(Limit::Keep))
    );
    // What somebody has deleted takes no room.
    fs::remove_file(&clips[5].video).unwrap();
    assert_eq!(
        sweep(json!({"max-size": "12kB"})),
        ([0, 3, 3, 3, 3, 0], 4, None)
    );
    assert_eq!(
        sweep(json!({"max-size": "9kB"})),
        ([0, 3, 0, 3, 3, 0], 3, Some(Limit::MaxSize))
    );
    // The limits outlast the table.
    drop(Shelves::open(folder.path(), json!({"keep": "60h"})));
    assert_eq!(
        sweep(Value::Null),
        ([0, 0, 0, 0, 3, 0], 2, Some(Limit::Keep))
    );
    assert!(foreign.iter().all(|path| path.exists()));
}
