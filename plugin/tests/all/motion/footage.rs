//! Draws a yard, the bodies in it and what the camera does to both, and judges tracks against them.
//! Positions are fractions of the picture, so a story can be filmed at any size and rate.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::texture::{hash, texture};

/// Left, top, width and height.
pub type Bounds = [f32; 4];
/// The ids and boxes of one frame.
pub type Tracks = Vec<(u32, Bounds)>;

#[derive(Clone, Copy, Debug)]
pub struct Camera {
    pub width: usize,
    pub height: usize,
    pub rate: f32,
    /// Chooses the textures and the noise.
    pub seed: u32,
    /// I420 if so, else GRAY8.
    pub has_colour: bool,
}

#[derive(Clone, Copy)]
pub struct Body {
    pub bounds: Bounds,
    pub grey: f32,
    /// U and V, less 128. Without one, a body has the colour of its place in the story.
    pub colour: Option<[f32; 2]>,
}

const CLOTHES: [[f32; 2]; 6] = [
    [-9.0, 24.0],
    [22.0, -10.0],
    [0.0, 0.0],
    [-16.0, -14.0],
    [12.0, 14.0],
    [-24.0, 6.0],
];

impl Body {
    pub fn new(bounds: Bounds, grey: f32) -> Self {
        Self {
            bounds,
            grey,
            colour: None,
        }
    }

    /// Somebody whose middle is at `x` and whose feet are at `y`.
    pub fn walker(x: f32, y: f32) -> Self {
        Self::new([x - 0.035, y - 0.28, 0.07, 0.28], 60.0)
    }

    /// Somebody who comes in from the left at `start_s`, and takes four seconds to cross.
    pub fn passer_by(start_s: f32, seconds: f32) -> Self {
        Self::walker(0.27 * (seconds - start_s) - 0.04, 0.8)
    }

    pub fn with_grey(self, grey: f32) -> Self {
        Self { grey, ..self }
    }

    pub fn is_in_view(&self) -> bool {
        let [left, top, width, height] = self.bounds;
        left >= 0.0 && top >= 0.0 && left + width <= 1.0 && top + height <= 1.0
    }
}

#[derive(Clone)]
pub struct Picture {
    pub camera: Camera,
    greys: Vec<f32>,
    /// U and V, less 128, of every 2x2 pixels.
    colours: Vec<[f32; 2]>,
}

impl Picture {
    pub fn yard(camera: Camera) -> Self {
        let greys = vec![0.0; camera.width * camera.height];
        let colours = vec![[0.0; 2]; greys.len() / 4];
        let mut yard = Self {
            camera,
            greys,
            colours,
        };
        let tint = |seed, x: f32, y: f32| 0.12 * (texture(seed, 100.0 * x, 75.0 * y) - 128.0);
        yard.dye([0.0, 0.0, 1.0, 1.0], |x, y, _| {
            [20, 21].map(|plane| tint(camera.seed + plane, x, y))
        });
        let grey = |x, y| 70.0 + 0.5 * texture(camera.seed, 320.0 * x, 240.0 * y);
        yard.paint([0.0, 0.0, 1.0, 1.0], |x, y, _| grey(x, y));
        yard
    }

    /// Gives each pixel in `bounds` a new grey level, from its position and its old one.
    pub fn paint(&mut self, bounds: Bounds, grey: impl Fn(f32, f32, f32) -> f32) {
        fill(&mut self.greys, self.camera.width, bounds, grey);
    }

    /// The same for the colour.
    pub fn dye(&mut self, bounds: Bounds, colour: impl Fn(f32, f32, [f32; 2]) -> [f32; 2]) {
        if self.camera.has_colour {
            fill(&mut self.colours, self.camera.width / 2, bounds, colour);
        }
    }

    /// Something of the scene that stands in front of the bodies.
    pub fn obstacle(&mut self, bounds: Bounds) {
        self.paint(bounds, |x, _, _| 60.0 + 200.0 * x);
        self.dye(bounds, |_, _, _| [4.0, -4.0]);
    }

    pub fn map(&mut self, grey: impl Fn(f32) -> f32) {
        self.greys
            .iter_mut()
            .for_each(|pixel| *pixel = grey(*pixel));
    }

    /// A line that is `thickness` of the picture's width thick.
    pub fn stroke(&mut self, from: [f32; 2], to: [f32; 2], thickness: f32, grey: f32) {
        let (dx, dy, blur) = (
            to[0] - from[0],
            to[1] - from[1],
            1.0 / self.camera.width as f32,
        );
        let margin = thickness + blur;
        let (left, top) = (from[0].min(to[0]) - margin, from[1].min(to[1]) - margin);
        let bounds = [left, top, dx.abs() + 2.0 * margin, dy.abs() + 2.0 * margin];
        self.paint(bounds, |x, y, old| {
            let (x, y) = (x - from[0], y - from[1]);
            let along = ((x * dx + y * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
            let away = (x - along * dx).hypot(y - along * dy);
            old + (grey - old) * (0.5 + (thickness / 2.0 - away) / blur).clamp(0.0, 1.0)
        });
    }

    /// Noise with a standard deviation of `grey`, which is different for each `seconds`.
    pub fn add_noise(&mut self, grey: f32, seconds: f32) {
        let moment = (seconds * 1e3) as i32;
        for (index, pixel) in self.greys.iter_mut().enumerate() {
            let draw = |turn| hash(self.camera.seed + turn, index as i32, moment);
            *pixel += 2.0 * grey * (draw(100) + draw(200) + draw(300) - 1.5);
        }
    }

    /// Moves the view by pixels and parts of them.
    pub fn shift(&mut self, dx: f32, dy: f32) {
        let (Camera { width, height, .. }, old) = (self.camera, self.greys.clone());
        let at = |x: f32, y: f32| {
            old[(y as usize).min(height - 1) * width + (x as usize).min(width - 1)]
        };
        for (index, pixel) in self.greys.iter_mut().enumerate() {
            let x = ((index % width) as f32 + dx).max(0.0);
            let y = ((index / width) as f32 + dy).max(0.0);
            let row = |y| at(x, y) + (at(x + 1.0, y) - at(x, y)) * x.fract();
            *pixel = row(y) + (row(y + 1.0) - row(y)) * y.fract();
        }
        let old = self.colours.clone();
        self.dye([0.0, 0.0, 1.0, 1.0], |x, y, _| {
            let at = |at: f32, by: f32, side: usize| {
                (((at * side as f32 + by) / 2.0).round() as usize).min(side / 2 - 1)
            };
            old[at(y, dy, height) * (width / 2) + at(x, dx, width)]
        });
    }

    /// A number from 0 to 1 that is the same for the same `kind` and `index`.
    pub fn chance(&self, kind: i32, index: i32) -> f32 {
        hash(self.camera.seed, kind, index)
    }

    fn draw(&mut self, body: &Body, look: u32) {
        let colour = body
            .colour
            .unwrap_or(CLOTHES[look as usize % CLOTHES.len()]);
        self.dye(body.bounds, |_, _, _| colour);
        let [left, top, width, height] = body.bounds;
        self.paint(body.bounds, |x, y, _| {
            let (x, y) = ((x - left) / width, (y - top) / height);
            body.grey + 0.4 * (texture(look, 70.0 * x * width / height, 55.0 * y) - 128.0)
        });
    }
}

fn fill<T: Copy>(plane: &mut [T], width: usize, bounds: Bounds, value: impl Fn(f32, f32, T) -> T) {
    let height = plane.len() / width;
    let span = |start: f32, length: f32, side: usize| {
        let pixel = |at: f32| ((at * side as f32).round() as usize).min(side);
        pixel(start)..pixel(start + length)
    };
    for y in span(bounds[1], bounds[3], height) {
        for x in span(bounds[0], bounds[2], width) {
            let pixel = &mut plane[y * width + x];
            *pixel = value(x as f32 / width as f32, y as f32 / height as f32, *pixel);
        }
    }
}

type OverTime<T> = Box<dyn Fn(f32) -> T>;
type Effect = Box<dyn Fn(&mut Picture, f32)>;

pub struct Story {
    pub seconds: f32,
    /// The nearest last.
    pub bodies: OverTime<Vec<Body>>,
    /// What happens to the picture once the bodies are in it.
    pub effect: Effect,
    /// The moment that a frame shows, from its timestamp.
    pub moment: fn(f32) -> f32,
}

impl Story {
    pub fn new(seconds: f32, bodies: impl Fn(f32) -> Vec<Body> + 'static) -> Self {
        Self {
            seconds,
            bodies: Box::new(bodies),
            effect: Box::new(|_, _| ()),
            moment: |seconds| seconds,
        }
    }

    /// Nobody comes until `start_s`, and then one walker crosses.
    pub fn walk_at(start_s: f32) -> Self {
        Self::new(start_s + 4.5, move |seconds| {
            vec![Body::passer_by(start_s, seconds)]
        })
    }

    pub fn with(self, effect: impl Fn(&mut Picture, f32) + 'static) -> Self {
        let effect = Box::new(effect);
        Self { effect, ..self }
    }

    /// Frames with tightly packed rows.
    pub fn film(&self, camera: Camera) -> impl Iterator<Item = Vec<u8>> {
        let yard = Picture::yard(camera);
        (0..(self.seconds * camera.rate) as usize).map(move |frame| {
            let (mut picture, seconds) = (yard.clone(), (self.moment)(frame as f32 / camera.rate));
            for (body, look) in (self.bodies)(seconds).iter().zip(camera.seed + 50..) {
                picture.draw(body, look);
            }
            (self.effect)(&mut picture, seconds);
            let planes = (0..2).filter(|_| camera.has_colour);
            let colours = planes.flat_map(|plane| {
                picture
                    .colours
                    .iter()
                    .map(move |colour| 128.0 + colour[plane])
            });
            let levels = picture.greys.iter().copied().chain(colours);
            levels.map(|level| (level + 0.5) as u8).collect()
        })
    }

    /// As a clip with its truth, in the form that `benches/tracks` reads.
    pub fn save(&self, camera: Camera, folder: &Path) {
        let Camera {
            width,
            height,
            rate,
            has_colour,
            ..
        } = camera;
        fs::create_dir_all(folder).unwrap();
        let frames = Vec::from_iter(self.film(camera));
        fs::write(folder.join("raw"), frames.concat()).unwrap();
        let format = if has_colour { "yuv420p" } else { "gray" };
        let options = format!(
            "-v error -y -f rawvideo -pix_fmt {format} -s {width}x{height} -r {rate} -i raw -qp 0 -preset ultrafast video.mp4"
        );
        let status = Command::new("ffmpeg")
            .args(options.split(' '))
            .current_dir(folder)
            .status();
        assert!(status.unwrap().success());
        fs::remove_file(folder.join("raw")).unwrap();

        let mut truth = String::new();
        for frame in 0..frames.len() {
            for (body, id) in (self.bodies)((self.moment)(frame as f32 / rate))
                .iter()
                .zip(1..)
            {
                let [x, y, across, down] = body.bounds;
                let [left, right] = [x, x + across].map(|at| at.clamp(0.0, 1.0) * width as f32);
                let [top, foot] = [y, y + down].map(|at| at.clamp(0.0, 1.0) * height as f32);
                if left < right && top < foot {
                    truth += &format!(
                        "{},{id},{left},{top},{},{},1\n",
                        frame + 1,
                        right - left,
                        foot - top
                    );
                }
            }
        }
        fs::write(folder.join("gt.txt"), truth).unwrap();
        // Says that the truth has every object.
        fs::write(folder.join("rendered"), "").unwrap();
    }

    /// Each body must have one track for most of its time in view, and nothing else may have any.
    pub fn judge(&self, camera: Camera, frames: &[Tracks]) -> Result<(), String> {
        let bodies = |frame: usize| (self.bodies)((self.moment)(frame as f32 / camera.rate));
        let mut starts = BTreeMap::new();
        for (frame, tracks) in frames.iter().enumerate() {
            for &(id, bounds) in tracks {
                starts
                    .entry(id)
                    .or_insert((frame as f32 / camera.rate, bounds));
            }
        }
        if starts.len() != bodies(0).len() {
            return Err(format!(
                "{} bodies began the tracks {starts:.2?}",
                bodies(0).len()
            ));
        }
        for body in 0..starts.len() {
            let in_view = (0..frames.len()).filter(|&frame| bodies(frame)[body].is_in_view());
            let followed_by = |id: u32| {
                let is_followed = |&frame: &usize| {
                    let truth = bodies(frame)[body].bounds;
                    frames[frame]
                        .iter()
                        .any(|track| track.0 == id && overlap(track.1, truth) > 0.4)
                };
                in_view.clone().filter(is_followed).count()
            };
            let followed = starts.keys().map(|&id| followed_by(id)).max().unwrap_or(0);
            if 3 * followed < 2 * in_view.clone().count() {
                let frames = in_view.count();
                return Err(format!(
                    "body {body} is followed in {followed} of {frames} frames"
                ));
            }
        }
        Ok(())
    }
}

/// Intersection over union.
pub fn overlap(a: Bounds, b: Bounds) -> f32 {
    let shared = |axis: usize| {
        let end = (a[axis] + a[axis + 2]).min(b[axis] + b[axis + 2]);
        (end - a[axis].max(b[axis])).max(0.0)
    };
    let both = shared(0) * shared(1);
    both / (a[2] * a[3] + b[2] * b[3] - both)
}
