//! Runs a recording of cells through the tracker, with other parameters.
//!
//! `replay_cells FILE [NAME=VALUE]...` prints a row for each track in each frame: time, id, whether it is seen,
//! box, velocity and the origin's middle, in fractions of the picture. A frame without tracks has
//! the id 0. With no argument it lists the parameters. With `--samples` last, it prints what the
//! scorers were asked instead: time, the corners of two boxes, and the cues.
//!
//! The background learned from the feedback of the run that was recorded, so a parameter that
//! changes the feedback shows only a part of its effect here.

use std::error::Error;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use flowsentry_tracker::{Params, Settings, State, Tracker, recording};
use glam::Vec2;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut arguments, mut params) = (std::env::args().skip(1), Params::default());
    let mut out = BufWriter::new(std::io::stdout().lock());
    let Some(path) = arguments.next() else {
        for (name, value) in params.list() {
            writeln!(out, "{name}={value}")?;
        }
        return Ok(out.flush()?);
    };
    let mut settings = Settings::default();
    for setting in arguments {
        if setting == "--samples" {
            settings.sample = true;
            continue;
        }
        let (name, value) = setting
            .split_once('=')
            .ok_or(format!("{setting} is not NAME=VALUE"))?;
        *params
            .get_mut(name)
            .ok_or(format!("there is no parameter {name}"))? = value.parse()?;
    }

    let mut recording = recording::Reader::new(BufReader::new(File::open(path)?))?;
    let picture = Vec2::from(recording.picture().map(|side| side as f32));
    let mut tracker = Tracker::new(recording.picture(), params, 0);
    while let Some((time_s, frame)) = recording.read()? {
        let (report, _) = tracker
            .update(&frame, &settings)
            .ok_or("a frame is damaged")?;
        if settings.sample {
            for sample in report.samples {
                write!(out, "{time_s}")?;
                for corner in sample.rects.iter().flat_map(|rect| [rect.min, rect.max]) {
                    write!(out, " {} {}", corner.x / picture.x, corner.y / picture.y)?;
                }
                writeln!(out, " {}", sample.cues)?;
            }
            continue;
        }
        if report.tracks.is_empty() {
            writeln!(out, "{time_s}{}", ",0".repeat(10))?;
        }
        for track in report.tracks {
            write!(
                out,
                "{time_s},{},{}",
                track.id,
                u8::from(track.state != State::Occluded)
            )?;
            for pixels in [
                track.rect.min,
                track.rect.size(),
                track.velocity,
                track.origin.centre(),
            ] {
                write!(out, ",{},{}", pixels.x / picture.x, pixels.y / picture.y)?;
            }
            writeln!(out)?;
        }
    }
    Ok(out.flush()?)
}
