//! Pixels are neither copied nor changed, and upstream can write straight to the device.

use gst::prelude::*;

use super::{frame, scene, vectors};
use crate::support::harness;

fn offered_pool(harness: &gst_check::Harness) -> Option<gst::BufferPool> {
    let pad = harness.srcpad().unwrap();
    let caps = pad.current_caps().unwrap();
    let mut query = gst::query::Allocation::new(Some(&caps), true);
    assert!(pad.peer_query(&mut query));
    let (pool, bytes, least, most) = query.allocation_pools().next()?;
    let pool = pool?;
    let mut config = pool.config();
    config.set_params(Some(&caps), bytes, least, most);
    pool.set_config(config).unwrap();
    pool.set_active(true).unwrap();
    Some(pool)
}

fn filled(pool: &gst::BufferPool, pixels: &[u8]) -> gst::Buffer {
    let mut buffer = pool.acquire_buffer(None).unwrap();
    buffer
        .get_mut()
        .unwrap()
        .copy_from_slice(0, pixels)
        .unwrap();
    buffer
}

fn is_on_device(buffer: &gst::Buffer) -> bool {
    buffer.peek_memory(0).is_type("OpenCLMemory")
}

#[test]
fn a_frame_that_another_branch_holds_is_not_copied() {
    let mut harness = harness("oclflow", 64, 48);
    for index in 0..2 {
        let held = frame(64, 48, index);
        let passed = harness.push_and_pull(held.clone()).unwrap();
        assert_eq!(passed.peek_memory(0).as_ptr(), held.peek_memory(0).as_ptr());
    }
}

/// Block matching keeps the previous frame itself, so it shows a frame that was overwritten.
#[test]
fn frames_from_the_pool_give_the_same_flow_even_if_painted_over_downstream() {
    let line = "oclflow algorithm=bm";
    let (mut pooled, mut plain) = (harness(line, 64, 48), harness(line, 64, 48));
    let pool = offered_pool(&pooled).expect("the tests' device shares the host's memory");
    for index in 0..8 {
        let mut result = pooled
            .push_and_pull(filled(&pool, &scene(64, 48, index)))
            .unwrap();
        let expected = plain.push_and_pull(frame(64, 48, index)).unwrap();
        assert!(is_on_device(&result));
        assert!(*result.map_readable().unwrap() == scene(64, 48, index));
        if index % 2 == 0 {
            result.make_mut().map_writable().unwrap().fill(0);
            // The kernels read the frame where it lay, so the painter got a copy.
            assert!(!is_on_device(&result));
        }
        assert!(
            index == 0 || vectors(&result) == vectors(&expected),
            "frame {index}"
        );
    }
}

#[test]
fn no_pool_is_offered_for_rows_that_the_kernels_cannot_read_in_place() {
    assert!(offered_pool(&harness("oclflow", 68, 48)).is_none());
}

#[test]
fn a_converter_upstream_writes_to_the_device_in_planar_and_packed_formats() {
    for format in ["NV12", "BGRx"] {
        let flow_behind = |between: &str| {
            let line = format!("videoconvert ! video/x-raw,format={format} ! {between} ! oclflow");
            let mut harness = harness(&line, 64, 48);
            let [_, result] =
                [0, 1].map(|index| harness.push_and_pull(frame(64, 48, index)).unwrap());
            (is_on_device(&result), vectors(&result))
        };
        let (direct, copied) = (
            flow_behind("identity"),
            flow_behind("identity drop-allocation=true"),
        );
        assert!(direct.0 && !copied.0 && direct.1 == copied.1, "{format}");
    }
}
