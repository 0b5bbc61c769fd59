//! Which decoder and scaler a stream gets: a pure function of what the box has.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use gst::prelude::*;
use gst::{ElementFactory, ElementFactoryType, Rank};

/// A parser in front of the decoder can change these, so they rule no decoder out.
const PACKAGING_FIELDS: [&str; 3] = ["stream-format", "alignment", "parsed"];
const VA_SCALER: &str = "vapostproc";
/// What the RK3588's RGA3 can make. Other jobs go to its RGA2, which reaches only the first 4 GB of
/// memory, and their frames are lost in silence.
const RGA_MAX_SHRINK: u32 = 8;
const RGA_WIDTH_STEP: u32 = 16;
const RGA_MIN_WIDTH: u32 = 68;

/// How much of the work hardware may do. Each failure takes one step down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hardware {
    DecodesAndScales,
    Decodes,
    Unused,
}

/// What is installed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inventory {
    pub(super) decoders: Vec<Installed>,
    pub(super) has_va_scaler: bool,
    /// Whether Rockchip's 2D unit can be opened.
    pub(super) has_rga: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Installed {
    pub(super) name: String,
    pub(super) class: String,
    pub(super) rank: Rank,
    /// Whether `GST_PLUGIN_FEATURE_RANK` names it. Its rank then stands as it is.
    pub(super) is_ranked_by_owner: bool,
    pub(super) sink_caps: gst::Caps,
    /// Whether it has `width` and `height`, as Rockchip's decoders do when built with RGA.
    pub(super) has_size_properties: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chain {
    pub(crate) decoder: String,
    pub(crate) is_hardware: bool,
    pub(crate) scaling: Scaling,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scaling {
    Cpu,
    /// The decoder gives every frame at about the analysis size.
    InDecoder,
    /// This element follows the decoder, and gets only the frames that are due.
    By(&'static str),
}

impl fmt::Display for Chain {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decoder = &self.decoder;
        match (self.is_hardware, self.scaling) {
            (false, _) => write!(out, "in software, by {decoder}"),
            (true, Scaling::Cpu) => write!(out, "in hardware, by {decoder}, and scaled on the CPU"),
            (true, Scaling::InDecoder) => {
                write!(out, "in hardware, by {decoder}, which also scales")
            }
            (true, Scaling::By(scaler)) => write!(out, "in hardware, by {decoder} and {scaler}"),
        }
    }
}

impl Inventory {
    pub(crate) fn of_this_box() -> &'static Self {
        static FOUND: LazyLock<Inventory> = LazyLock::new(Inventory::read);
        &FOUND
    }

    fn read() -> Self {
        let owners_ranks = std::env::var("GST_PLUGIN_FEATURE_RANK").unwrap_or_default();
        let is_named = |name: &str| {
            let mut entries = owners_ranks
                .split(',')
                .filter_map(|entry| entry.split_once(':'));
            entries.any(|(named, _)| named.trim() == name)
        };
        let kinds = ElementFactoryType::DECODER
            | ElementFactoryType::MEDIA_VIDEO
            | ElementFactoryType::MEDIA_IMAGE;
        let factories = ElementFactory::factories_with_type(kinds, Rank::NONE);
        let decoders = factories.iter().filter_map(|factory| {
            let name = factory.name();
            let templates = factory.static_pad_templates();
            let sink = templates
                .iter()
                .find(|pad| pad.direction() == gst::PadDirection::Sink)?;
            Some(Installed {
                class: factory.klass().to_owned(),
                rank: factory.rank(),
                is_ranked_by_owner: is_named(&name),
                sink_caps: sink.caps(),
                // Asking loads the plugin, so only those are asked that may say yes.
                has_size_properties: is_rockchip(&name)
                    && (factory.create().build()).is_ok_and(|made| made.has_property("width")),
                name: name.into(),
            })
        });
        let rga = Path::new("/dev/rga");
        Self {
            decoders: decoders.collect(),
            has_va_scaler: ElementFactory::find(VA_SCALER).is_some(),
            has_rga: std::fs::File::options()
                .read(true)
                .write(true)
                .open(rga)
                .is_ok(),
        }
    }

    /// The best chain for an encoded stream, or `None` if nothing decodes it.
    pub(crate) fn choose(&self, stream: &gst::CapsRef, hardware: Hardware) -> Option<Chain> {
        let mut stream = stream.to_owned();
        for fields in stream.make_mut().iter_mut() {
            fields.remove_fields(PACKAGING_FIELDS);
        }
        let able = self.decoders.iter().filter(|decoder| {
            (hardware != Hardware::Unused || !decoder.is_hardware())
                && decoder.preference() > Rank::NONE
                && decoder.sink_caps.can_intersect(&stream)
        });
        let best = able.max_by_key(|decoder| (decoder.preference(), decoder.is_hardware()))?;
        let scaling = if hardware != Hardware::DecodesAndScales {
            Scaling::Cpu
        } else if best.has_size_properties && self.has_rga {
            Scaling::InDecoder
        } else if is_va(&best.name) && self.has_va_scaler {
            Scaling::By(VA_SCALER)
        } else {
            Scaling::Cpu
        };
        Some(Chain {
            decoder: best.name.clone(),
            is_hardware: best.is_hardware(),
            scaling,
        })
    }
}

impl Installed {
    fn is_hardware(&self) -> bool {
        is_hardware(&self.name, &self.class)
    }

    /// The maintained families come first, although some are installed with no rank at all. The
    /// others keep their rank, which for `msdk`, `qsv` and `vulkan` is low on purpose.
    fn preference(&self) -> Rank {
        match self.name.as_str() {
            _ if self.is_ranked_by_owner => self.rank,
            name if is_rockchip(name) || is_va(name) => Rank::PRIMARY + 3,
            name if name.starts_with("v4l2sl") => Rank::PRIMARY + 2,
            // It wraps another decoder and a scaler in a bin that is chosen like a decoder.
            "vaapidecodebin" => Rank::NONE,
            _ => self.rank.min(Rank::PRIMARY + 1),
        }
    }
}

/// The least size of the same shape that covers `wanted` and that RGA can make of a `stored` frame.
/// `None` if that is no smaller.
pub(super) fn rga_size(stored: (u32, u32), wanted: (u32, u32)) -> Option<(u32, u32)> {
    let least = (wanted.0.max(RGA_MIN_WIDTH)).max(stored.0.div_ceil(RGA_MAX_SHRINK));
    let width = Some(least.next_multiple_of(RGA_WIDTH_STEP)).filter(|width| *width < stored.0)?;
    let height = (u64::from(width) * u64::from(stored.1)).div_ceil(stored.0.into()) as u32;
    Some((width, height.next_multiple_of(2)))
}

/// Rockchip's decoders do not say so in their class.
pub(super) fn is_hardware(name: &str, class: &str) -> bool {
    class.contains("Hardware") || is_rockchip(name)
}

fn is_rockchip(name: &str) -> bool {
    matches!(name, "mppvideodec" | "mppjpegdec")
}

/// The `va` plugin on the first GPU, which is where `vapostproc` runs.
fn is_va(name: &str) -> bool {
    name.starts_with("va") && !name.starts_with("vaapi") && !name.starts_with("varenderD")
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    const H264: &str =
        "video/x-h264,stream-format=avc,alignment=au,profile=high,width=1920,height=1080";
    const H265: &str =
        "video/x-h265,stream-format=hvc1,alignment=au,profile=main,width=1920,height=1080";
    const JPEG: &str = "image/jpeg,width=1280,height=720";
    const HARDWARE: &str = "Codec/Decoder/Video/Hardware";
    const VA_H264: &str = "video/x-h264,profile={constrained-baseline,baseline,extended,main,high},\
        width=[1,4096],height=[1,4096],alignment=au,stream-format={avc,avc3,byte-stream}";
    const VA_H265: &str = "video/x-h265,profile={main,main-10},width=[1,16384],height=[1,16384],\
        alignment=au,stream-format={hvc1,hev1,byte-stream}";

    /// Name, class, rank and sink caps, as the plugins' sources declare them.
    pub(in crate::pipeline::source) type Row = (&'static str, &'static str, i32, &'static str);

    pub(in crate::pipeline::source) const SOFTWARE: &[Row] = &[
        (
            "avdec_h264",
            "Codec/Decoder/Video",
            256,
            "video/x-h264,alignment=au",
        ),
        (
            "avdec_h265",
            "Codec/Decoder/Video",
            256,
            "video/x-h265,alignment=au",
        ),
        ("jpegdec", "Codec/Decoder/Image", 256, "image/jpeg"),
    ];
    pub(in crate::pipeline::source) const RK3588_VENDOR: &[Row] = &[
        (
            "mppvideodec",
            "Decoder/Video",
            257,
            "video/x-h264,parsed=true; video/x-h265,parsed=true",
        ),
        ("mppjpegdec", "Decoder/Image", 257, "image/jpeg,parsed=true"),
    ];
    const RK3588_MAINLINE: &[Row] = &[(
        "v4l2slh264dec",
        HARDWARE,
        257,
        "video/x-h264,stream-format={avc,avc3,byte-stream},alignment=au",
    )];
    pub(in crate::pipeline::source) const N100: &[Row] = &[
        ("vah264dec", HARDWARE, 0, VA_H264),
        ("vah265dec", HARDWARE, 0, VA_H265),
        (
            "msdkh264dec",
            HARDWARE,
            0,
            "video/x-h264,stream-format=byte-stream,alignment=au",
        ),
        ("qsvh264dec", HARDWARE, 64, "video/x-h264,alignment=au"),
        ("qsvjpegdec", HARDWARE, 64, "image/jpeg"),
        ("vaapih264dec", HARDWARE, 256, "video/x-h264"),
        (
            "vaapidecodebin",
            HARDWARE,
            258,
            "video/x-h264; video/x-h265",
        ),
        (
            "vulkanh264dec",
            HARDWARE,
            0,
            "video/x-h264,stream-format=byte-stream",
        ),
    ];

    pub(in crate::pipeline::source) fn inventory(rows: &[Row]) -> Inventory {
        gst::init().unwrap();
        let decoders = rows
            .iter()
            .chain(SOFTWARE)
            .map(|&(name, class, rank, caps)| Installed {
                name: name.to_owned(),
                class: class.to_owned(),
                rank: rank.into(),
                is_ranked_by_owner: false,
                sink_caps: caps.parse().unwrap(),
                has_size_properties: is_rockchip(name),
            });
        Inventory {
            decoders: decoders.collect(),
            has_va_scaler: true,
            has_rga: true,
        }
    }

    #[track_caller]
    fn assert_chosen(inventory: &Inventory, stream: &str, decoder: &str, scaling: Scaling) {
        let chain = inventory
            .choose(
                &stream.parse::<gst::Caps>().unwrap(),
                Hardware::DecodesAndScales,
            )
            .unwrap();
        assert_eq!((chain.decoder.as_str(), chain.scaling), (decoder, scaling));
    }

    #[test]
    fn rockchip_scales_in_its_decoder_if_it_has_rga() {
        let mut board = inventory(RK3588_VENDOR);
        assert_chosen(&board, H265, "mppvideodec", Scaling::InDecoder);
        assert_chosen(&board, JPEG, "mppjpegdec", Scaling::InDecoder);
        board.has_rga = false;
        assert_chosen(&board, H264, "mppvideodec", Scaling::Cpu);
        board.has_rga = true;
        board.decoders[0].has_size_properties = false;
        assert_chosen(&board, H264, "mppvideodec", Scaling::Cpu);

        let mainline = inventory(RK3588_MAINLINE);
        assert_chosen(&mainline, H264, "v4l2slh264dec", Scaling::Cpu);
        assert_chosen(&mainline, H265, "avdec_h265", Scaling::Cpu);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn rga_is_asked_only_for_what_it_can_make(
            stored in (200..8000u32, 100..5000u32), wanted in 16..100u32,
        ) {
            let wanted = (stored.0 * wanted / 200, stored.1 * wanted / 200);
            let (width, height) = rga_size(stored, wanted).unwrap();
            assert!(width % 16 == 0 && height % 2 == 0 && width >= 68);
            assert!(width * 8 >= stored.0 && height * 8 >= stored.1);
            assert!(width >= wanted.0 && height + 2 >= wanted.1);
            assert!(height.abs_diff(width * stored.1 / stored.0) <= 2);
            assert_eq!(rga_size(stored, stored), None);
        }
    }

    #[test]
    fn intel_gets_va_for_the_streams_that_it_takes() {
        let n100 = inventory(N100);
        assert_chosen(&n100, H264, "vah264dec", Scaling::By("vapostproc"));
        assert_chosen(&n100, H265, "vah265dec", Scaling::By("vapostproc"));
        assert_chosen(&n100, JPEG, "jpegdec", Scaling::Cpu);
        assert_chosen(
            &inventory(&N100[..3]),
            &H264.replace("high", "high-4:4:4"),
            "avdec_h264",
            Scaling::Cpu,
        );
        assert_chosen(&inventory(&N100[2..]), H264, "vaapih264dec", Scaling::Cpu);
    }

    #[test]
    fn the_owners_ranks_stand() {
        let mut n100 = inventory(&N100[..3]);
        n100.decoders[0].is_ranked_by_owner = true;
        assert_chosen(&n100, H264, "avdec_h264", Scaling::Cpu);
        (
            n100.decoders[0].is_ranked_by_owner,
            n100.decoders[2].is_ranked_by_owner,
        ) = (false, true);
        n100.decoders[2].rank = 512.into();
        assert_chosen(&n100, H264, "msdkh264dec", Scaling::Cpu);
    }

    #[test]
    fn software_means_software_on_every_box() {
        for rows in [RK3588_VENDOR, RK3588_MAINLINE, N100] {
            for (stream, decoder) in [(H264, "avdec_h264"), (JPEG, "jpegdec")] {
                let chain =
                    inventory(rows).choose(&stream.parse::<gst::Caps>().unwrap(), Hardware::Unused);
                assert_eq!(
                    chain.map(|chain| (chain.decoder, chain.is_hardware)),
                    Some((decoder.into(), false))
                );
            }
        }
    }
}
