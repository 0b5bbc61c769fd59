//! `flowsentry discover`: finds ONVIF cameras on the network and V4L2 cameras on this machine.

mod onvif;
mod v4l2;
mod ws_discovery;
mod xml;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use schemars::JsonSchema;
use serde::Serialize;

use crate::config::Secret;
use crate::pipeline;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Look on this network interface only [default: all but loopback]
    #[arg(long, value_name = "NAME")]
    interface: Option<String>,
    /// The login for cameras that tell their streams only to a user
    #[arg(long, value_name = "NAME", requires = "password_file")]
    username: Option<String>,
    /// The file with its password, or /dev/stdin
    #[arg(long, value_name = "FILE", requires = "username")]
    password_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A user name and a password.
pub(crate) type Login<'a> = (&'a str, &'a str);

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "FoundCamera")]
pub(crate) struct Found {
    /// `onvif` or `v4l2`.
    kind: &'static str,
    name: String,
    /// The IP address or the device's path.
    address: String,
    /// The smallest first.
    streams: Vec<Stream>,
    /// Why it has no streams.
    problem: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Stream {
    uri: String,
    width: Option<u32>,
    height: Option<u32>,
    codec: Option<String>,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<ExitCode> {
    pipeline::init()?;
    let mut password = None;
    Secret::resolve(
        &mut password,
        options.password_file.as_deref(),
        "password",
        Path::new(""),
    )?;
    let login = (options.username.as_deref()).zip(password.as_ref().map(Secret::expose));
    let cameras = find(options.interface.as_deref(), login)?;
    let text = match options.json {
        true => serde_json::to_string_pretty(&cameras)?,
        false => listing(&cameras),
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

/// Blocks for 2 s, and a few more for a camera that is slow to answer.
pub(crate) fn find(interface: Option<&str>, login: Option<Login>) -> anyhow::Result<Vec<Found>> {
    let devices = ws_discovery::probe(interface)?;
    let mut cameras = crate::task::map_at_once(&devices, |device| onvif::describe(device, login));
    cameras.extend(v4l2::list());
    Ok(cameras)
}

fn listing(cameras: &[Found]) -> String {
    if cameras.is_empty() {
        return "No camera was found. An ONVIF camera must be on the same network segment, with ONVIF \
                switched on in its own settings."
            .to_owned();
    }
    let mut lines = Vec::new();
    for camera in cameras {
        lines.push(format!(
            "{} ({}, {})",
            camera.name, camera.kind, camera.address
        ));
        for stream in &camera.streams {
            let size = stream.width.zip(stream.height);
            let size = size.map_or(String::new(), |(width, height)| format!("{width}x{height}"));
            let codec = stream.codec.as_deref().unwrap_or_default();
            lines.push(format!("  {size:<10} {codec:<6} {}", stream.uri));
        }
        lines.extend(camera.problem.iter().map(|problem| format!("  {problem}")));
    }
    lines.join("\n")
}

/// A name from the network, fit for a terminal.
fn printable(text: &str) -> String {
    const MAX_CHARS: usize = 80;
    text.trim()
        .chars()
        .filter(|char| !char.is_control())
        .take(MAX_CHARS)
        .collect()
}
