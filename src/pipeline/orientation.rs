//! How a frame must be turned or mirrored to stand upright.

use crate::config::Rotation;

/// The name of a sample's `info`, and of its one field.
const INFO: &str = "orientation";

/// A mirroring from left to right, if any, and then a clockwise turn.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Orientation {
    is_mirrored: bool,
    quarters: u8,
}

impl From<Rotation> for Orientation {
    fn from(Rotation { quarters }: Rotation) -> Self {
        Self {
            is_mirrored: false,
            quarters,
        }
    }
}

impl Orientation {
    /// Reads the value of an `image-orientation` tag.
    pub(super) fn from_tag(tag: &str) -> Option<Self> {
        let turn = tag.strip_prefix("flip-");
        let degrees: i64 = turn.unwrap_or(tag).strip_prefix("rotate-")?.parse().ok()?;
        Some(Self {
            is_mirrored: turn.is_some(),
            quarters: Rotation::try_from(degrees).ok()?.quarters,
        })
    }

    /// Of a frame from a [`Feed`](super::Feed). Any other sample is upright.
    pub(crate) fn of(sample: &gst::Sample) -> Self {
        let tag = sample.info().and_then(|info| info.get::<&str>(INFO).ok());
        tag.and_then(Self::from_tag).unwrap_or_default()
    }

    /// The `info` of a sample, for [`Self::of`].
    pub(super) fn to_info(self) -> gst::Structure {
        let flip = if self.is_mirrored { "flip-" } else { "" };
        let tag = format!("{flip}rotate-{}", self.degrees());
        gst::Structure::builder(INFO).field(INFO, tag).build()
    }

    pub(super) fn degrees(self) -> u32 {
        90 * u32::from(self.quarters)
    }

    /// What turns a frame upright in a launch line.
    pub(crate) fn element(self) -> String {
        let directions = match self.is_mirrored {
            false => ["identity", "90r", "180", "90l"],
            true => ["horiz", "ur-ll", "vert", "ul-lr"],
        };
        match directions[usize::from(self.quarters)] {
            // An upright picture needs no `videoflip`, nor the package that has it.
            "identity" => "identity".to_owned(),
            direction => format!("videoflip video-direction={direction}"),
        }
    }

    /// The upright size of a stored one, and the other way round.
    pub(crate) fn turn_size<T>(self, (width, height): (T, T)) -> (T, T) {
        match self.quarters % 2 {
            0 => (width, height),
            _ => (height, width),
        }
    }

    /// What makes the picture of `other` out of the picture of this one.
    pub(crate) fn towards(self, other: Self) -> Self {
        let is_mirrored = self.is_mirrored != other.is_mirrored;
        // Behind a mirror, a turn is undone by the same turn.
        let back = if is_mirrored {
            self.quarters
        } else {
            4 - self.quarters
        };
        Self {
            is_mirrored,
            quarters: (other.quarters + back) % 4,
        }
    }

    pub(crate) fn is_mirrored(self) -> bool {
        self.is_mirrored
    }

    /// Where a point of the stored picture lies in the upright one, both in fractions.
    pub(crate) fn turn_point(self, (x, y): (f32, f32)) -> (f32, f32) {
        let x = if self.is_mirrored { 1.0 - x } else { x };
        (0..self.quarters).fold((x, y), |(x, y), _| (1.0 - y, x))
    }
}

#[cfg(test)]
mod tests {
    use gst::prelude::*;

    use super::*;

    #[test]
    fn every_tag_moves_a_point_as_videoflip_moves_its_pixel() {
        gst::init().unwrap();
        for flip in ["", "flip-"] {
            for degrees in [0, 90, 180, 270] {
                let tag = format!("{flip}rotate-{degrees}");
                let orientation = Orientation::from_tag(&tag).unwrap();
                let tagged = gst::Sample::builder().info(orientation.to_info()).build();
                assert_eq!(Orientation::of(&tagged), orientation);

                let (width, height) = orientation.turn_size((8, 4));
                let (x, y) = orientation.turn_point((2.5 / 8.0, 0.5 / 4.0));
                let expected = (y * height as f32) as usize * width + (x * width as f32) as usize;
                assert_eq!(flipped_mark(orientation), expected, "{tag}");
            }
        }
        assert_eq!(Orientation::from_tag("rotate-45"), None);
    }

    #[test]
    fn a_point_is_carried_from_any_orientation_to_any_other() {
        let all = (0..8).map(|index| Orientation {
            is_mirrored: index >= 4,
            quarters: index % 4,
        });
        let stored = (0.125, 0.25);
        for from in all.clone() {
            for to in all.clone() {
                let carried = from.towards(to).turn_point(from.turn_point(stored));
                assert_eq!(carried, to.turn_point(stored), "{from:?} to {to:?}");
            }
        }
    }

    /// Where pixel 2 of an 8x4 picture ends up.
    fn flipped_mark(orientation: Orientation) -> usize {
        let line = format!(
            "appsrc name=in format=time caps=video/x-raw,format=GRAY8,width=8,height=4,framerate=1/1 \
             ! {} ! appsink name=out",
            orientation.element()
        );
        let pipeline: gst::Pipeline = gst::parse::launch(&line).unwrap().downcast().unwrap();
        let element = |name| pipeline.by_name(name).unwrap();
        pipeline.set_state(gst::State::Playing).unwrap();
        let pixels: [u8; 32] = std::array::from_fn(|at| u8::from(at == 2));
        let input: gst_app::AppSrc = element("in").downcast().unwrap();
        input.push_buffer(gst::Buffer::from_slice(pixels)).unwrap();
        let output: gst_app::AppSink = element("out").downcast().unwrap();
        let sample = output.pull_sample().unwrap();
        pipeline.set_state(gst::State::Null).unwrap();
        let pixels = sample.buffer().unwrap().map_readable().unwrap();
        pixels.iter().position(|pixel| *pixel == 1).unwrap()
    }
}
