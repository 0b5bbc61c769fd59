//! What depends on the driver, with PoCL posing as each through an OpenCL layer. That shows our
//! side of each call, and not how the real driver answers.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::Command;

use flowsentry_kernels::{Device, PixelLayout, Size, Uploader};
use gst::prelude::*;
use gst_allocators::prelude::*;
use gst_video::{VideoFormat, VideoFrameFlags, VideoMeta};

use crate::support::texture::{render, texture};
use crate::support::{self, FRAME_TIME, grey_frame, harness, meta, values};

const SIZE: Size = Size::new(72, 48);
const ELEMENT: &str = "oclflow quality=fast";
const FRAMES: u64 = 5;
/// Buffers in the decoder's pool.
const POOL: usize = 2;

/// Runs the test `name` again in a process for each of `drivers`, and there calls `test`.
fn posing_as(drivers: &[&str], name: &str, test: impl Fn(&str)) {
    if let Ok(driver) = std::env::var("POSE_AS") {
        return test(&driver);
    }
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/all/drivers/layer.c");
    let layer = folder.path().join("layer.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-Wall", "-Werror", "-shared", "-fPIC", source, "-o"]);
    assert!(compiler.arg(&layer).status().unwrap().success());
    for driver in drivers {
        let log = tempfile::NamedTempFile::new().unwrap();
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &format!("drivers::{name}")])
            .envs([("POSE_AS", *driver), ("OCL_ICD_VENDORS", "pocl.icd")])
            .envs([("OPENCL_LAYERS", &*layer), ("LAYER_LOG", log.path())])
            .output()
            .unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(printed.contains("ok. 1 passed"), "{driver}: {printed}");
    }
}

fn calls(name: &str) -> usize {
    let log = fs::read_to_string(std::env::var("LAYER_LOG").unwrap()).unwrap();
    log.lines().filter(|line| *line == name).count()
}

fn picture(index: u64) -> Vec<u8> {
    render(SIZE.width, SIZE.height, |x, y| {
        texture(1, x - index as f32, y)
    })
}

fn flows(harness: &mut gst_check::Harness, frame: impl Fn(u64) -> gst::Buffer) -> Vec<Vec<f32>> {
    let results = (0..FRAMES).map(|index| harness.push_and_pull(frame(index)).unwrap());
    let flows = results.filter_map(|buffer| meta(&buffer, "GstOclFlowMeta"));
    flows.map(|flow| values(&flow, "data")).collect()
}

/// An NV12 frame in `file`, under a new descriptor each time, as Rockchip's decoder gives it.
fn decoded(file: &File, index: u64, [offset, stride]: [usize; 2]) -> gst::Buffer {
    let chroma = offset + stride * SIZE.height;
    let bytes = chroma + stride * SIZE.height / 2;
    file.set_len(bytes as u64).unwrap();
    for (y, row) in picture(index).chunks(SIZE.width).enumerate() {
        file.write_all_at(row, (offset + y * stride) as u64)
            .unwrap();
    }
    let allocator = gst_allocators::DmaBufAllocator::new();
    // SAFETY: the memory gets a descriptor of its own, to a file of that size.
    let memory = unsafe { allocator.alloc_dmabuf(file.try_clone().unwrap(), bytes) };
    let mut buffer = gst::Buffer::new();
    let frame = buffer.make_mut();
    frame.append_memory(memory.unwrap());
    frame.set_pts(FRAME_TIME * index);
    let (flags, width, height) = (
        VideoFrameFlags::empty(),
        SIZE.width as u32,
        SIZE.height as u32,
    );
    let (offsets, strides) = ([offset, chroma], [stride as i32; 2]);
    VideoMeta::add_full(
        frame,
        flags,
        VideoFormat::Nv12,
        width,
        height,
        &offsets,
        &strides,
    )
    .unwrap();
    buffer
}

#[test]
fn dma_bufs_are_imported_once_each_and_mapped_after_a_refusal() {
    let drivers = ["mali", "intel", "conformant", "refusing-mali"];
    let name = "dma_bufs_are_imported_once_each_and_mapped_after_a_refusal";
    posing_as(&drivers, name, |driver| {
        let expected = flows(&mut harness(ELEMENT, SIZE.width, SIZE.height), |index| {
            grey_frame(&picture(index), SIZE.width, index)
        });
        assert_eq!(expected.len(), FRAMES as usize - 1);
        let device = Device::open("auto").unwrap();
        let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
        let descriptors_before = descriptors();
        let streams = [
            ("video/x-raw,format=NV12", [0, 128]),
            ("video/x-raw(memory:DMABuf),format=NV12", [7, 75]),
            (
                "video/x-raw(memory:DMABuf),format=DMA_DRM,drm-format=NV12",
                [4096, 80],
            ),
        ];
        for (caps, layout) in streams {
            let pool = [(); POOL].map(|()| tempfile::tempfile().unwrap());
            let mut harness = gst_check::Harness::new_parse(ELEMENT);
            harness.set_src_caps_str(&format!("{caps},width=72,height=48,framerate=25/1"));
            let imports_before = calls("import");
            device.take_usage().unwrap();
            let found = flows(&mut harness, |index| {
                decoded(&pool[index as usize % POOL], index, layout)
            });
            assert!(found == expected, "{caps}");
            let imports = calls("import") - imports_before;
            let uploaded = device.take_usage().unwrap().uploaded_bytes as usize;
            match driver {
                "refusing-mali" => assert!(imports == 1 && uploaded >= SIZE.area()),
                _ => assert_eq!((imports, uploaded), (POOL, 0), "{caps}"),
            }
        }
        let handovers = match driver {
            "intel" | "conformant" => streams.len() * FRAMES as usize,
            _ => 0,
        };
        assert_eq!([calls("acquire"), calls("release")], [handovers; 2]);
        assert_eq!(descriptors(), descriptors_before);
    });
}

#[test]
fn the_other_elements_take_dma_bufs_too() {
    /// A frame's pixels, or else its disparity.
    type Output = (Vec<u8>, Vec<f32>);

    /// What leaves `line`, and the bytes that were uploaded for it.
    fn run(line: &str, caps: &str, frame: impl Fn(u64) -> gst::Buffer) -> (Vec<Output>, u64) {
        let pipeline =
            format!("appsrc name=input format=time ! {line} ! appsink name=output sync=false");
        let pipeline: gst::Pipeline = gst::parse::launch(&pipeline).unwrap().downcast().unwrap();
        let input: gst_app::AppSrc = pipeline.by_name("input").and_downcast().unwrap();
        let output: gst_app::AppSink = pipeline.by_name("output").and_downcast().unwrap();
        input.set_caps(Some(
            &format!("{caps},width=72,height=48,framerate=25/1")
                .parse()
                .unwrap(),
        ));
        let device = Device::open("auto").unwrap();
        device.take_usage().unwrap();
        pipeline.set_state(gst::State::Playing).unwrap();
        for index in 0..FRAMES {
            input.push_buffer(frame(index)).unwrap();
        }
        input.end_of_stream().unwrap();
        let results = std::iter::from_fn(|| output.pull_sample().ok()).map(|sample| {
            let buffer = sample.buffer_owned().unwrap();
            match meta(&buffer, "GstOclDisparityMeta").or(meta(&buffer, "GstOclDetectionsMeta")) {
                Some(fields) => (Vec::new(), values(&fields, "data")),
                None => (buffer.map_readable().unwrap().to_vec(), Vec::new()),
            }
        });
        let results = results.collect();
        pipeline.set_state(gst::State::Null).unwrap();
        (results, device.take_usage().unwrap().uploaded_bytes)
    }

    let name = "the_other_elements_take_dma_bufs_too";
    posing_as(&["mali", "refusing-mali"], name, |driver| {
        support::init();
        let model = crate::detect::file(crate::detect::colour_probe());
        let detect = crate::detect::element(&model, "");
        // It keeps the weights on the device, so that they are not uploaded again.
        let _running = harness(&detect, SIZE.width, SIZE.height);
        for line in [
            &detect,
            "oclinterpolate quality=fast ! video/x-raw,framerate=50/1",
            "tee name=views ! queue ! stereo.sink_left views. ! queue ! stereo.sink_right oclstereo name=stereo",
        ] {
            let (expected, uploaded) = run(line, "video/x-raw,format=NV12", |index| {
                let mut frame = gst::Buffer::from_mut_slice(
                    [picture(index), vec![0; SIZE.area() / 2]].concat(),
                );
                frame.make_mut().set_pts(FRAME_TIME * index);
                frame
            });
            assert!(expected.len() >= FRAMES as usize, "{line}");
            let caps = "video/x-raw(memory:DMABuf),format=DMA_DRM,drm-format=NV12";
            let (found, left) = run(line, caps, |index| {
                decoded(&tempfile::tempfile().unwrap(), index, [4096, 80])
            });
            assert!(found == expected, "{line}");
            // What is left are the interpolator's filters.
            assert_eq!(
                left < SIZE.area() as u64,
                driver == "mali",
                "{line}: {left} of {uploaded}"
            );
        }
    });
}

#[test]
fn a_decoder_whose_dma_bufs_may_be_tiled_is_asked_for_system_memory() {
    support::init();
    let pads = [
        ("oclflow", "sink"),
        ("ocldetect", "sink"),
        ("oclmotion", "sink"),
        ("oclinterpolate", "sink"),
        ("oclstereo", "sink_left"),
    ];
    for dma_buf in [
        "format=NV12",
        "format=DMA_DRM,drm-format=NV12:0x0100000000000002",
    ] {
        let offer = format!("video/x-raw(memory:DMABuf),{dma_buf}; video/x-raw,format=NV12");
        for (factory, pad) in pads {
            let element = gst::ElementFactory::make(factory).build().unwrap();
            let pad = element.static_pad(pad).unwrap();
            let taken = pad.query_caps(Some(&offer.parse().unwrap())).to_string();
            assert!(
                taken.contains("NV12") && !taken.contains("DMABuf"),
                "{factory}: {taken}"
            );
        }
    }
}

#[test]
fn no_thread_waits_in_intels_runtime() {
    posing_as(
        &["intel", "mali"],
        "no_thread_waits_in_intels_runtime",
        |driver| {
            let mut harness = harness(ELEMENT, SIZE.width, SIZE.height);
            let found = flows(&mut harness, |index| {
                grey_frame(&picture(index), SIZE.width, index)
            });
            assert!((found[0][SIZE.area() + SIZE.width] - 1.0).abs() < 0.3);
            Device::open("auto").unwrap().finish().unwrap();
            assert_eq!(calls("wait") == 0, driver == "intel");
        },
    );
}

#[test]
fn on_rusticl_frames_are_written_and_no_pool_is_offered() {
    let name = "on_rusticl_frames_are_written_and_no_pool_is_offered";
    posing_as(&["rusticl", "mali"], name, |driver| {
        let device = Device::open("auto").unwrap();
        let mut uploader = Uploader::new(&device, SIZE, PixelLayout::GREY).unwrap();
        let luma = uploader.upload(&picture(0), SIZE.width).unwrap();
        assert_eq!(calls("map") == 0, driver == "rusticl");
        assert_eq!(luma.read().unwrap(), picture(0));

        let harness = harness(ELEMENT, 64, 48);
        let source = harness.srcpad().unwrap();
        let mut query = gst::query::Allocation::new(source.current_caps().as_ref(), true);
        source.peer_query(&mut query);
        assert_eq!(query.allocation_pools().len() == 0, driver == "rusticl");
    });
}
