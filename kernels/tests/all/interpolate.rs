//! Interpolated frames against the true ones.

use flowsentry_kernels::flow::{Anchor, Flow};
use flowsentry_kernels::interpolate::{Component, Format, Interpolator, Plane};
use flowsentry_kernels::{Device, PixelLayout, Quality, Size};

use crate::support::texture::{hash, render, texture};
use crate::support::{device, shapes};

const SIZE: Size = Size::new(161, 119);
const SAMPLES: &str = "/usr/share/doc/opencv-doc/examples/data";

fn grey_pair(device: &Device, size: Size, frames: [&[u8]; 2]) -> Interpolator {
    let mut interpolator =
        Interpolator::new(device, size, &Format::grey(), Quality::Balanced).unwrap();
    frames
        .iter()
        .for_each(|frame| push(&mut interpolator, size, frame));
    interpolator
}

fn push(interpolator: &mut Interpolator, size: Size, bytes: &[u8]) {
    interpolator
        .push(&[Plane {
            bytes,
            stride: size.width,
        }])
        .unwrap();
}

fn grey_at(interpolator: &mut Interpolator, instant: f32) -> Vec<u8> {
    interpolator.frame_at(instant).unwrap()[0].read().unwrap()
}

fn flow(device: &Device, size: Size, grid: usize, vector: impl Fn(f32, f32) -> [f32; 2]) -> Flow {
    let cells = size.cells(grid, grid);
    let at = |cell: usize| {
        vector(
            (cell % cells.width * grid) as f32,
            (cell / cells.width * grid) as f32,
        )
    };
    let vectors: Vec<_> = (0..cells.area()).map(at).collect();
    Flow::from_vectors(device, size, grid, Anchor::Previous, &vectors).unwrap()
}

fn psnr(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    let squares: f64 = a
        .iter()
        .zip(b)
        .map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2))
        .sum();
    10.0 * (255.0 * 255.0 * a.len() as f64 / squares).log10()
}

fn pan(time: f32) -> Vec<u8> {
    render(SIZE.width, SIZE.height, |x, y| {
        texture(1, x - 7.0 * time, y + 3.0 * time)
    })
}

#[test]
fn tiny_interpolation_moves_every_component() {
    let size = Size::new(25, 17);
    let channel = |offset| Component {
        plane: 0,
        offset,
        step: 3,
        halved: [false; 2],
        bits: 8,
    };
    let luma = PixelLayout::Rgb {
        step: 3,
        offsets: [0, 1, 2],
    };
    let format = Format::new(&[0, 1, 2].map(channel), luma).unwrap();
    let frame = |shift: f32| {
        render(75, 17, |x, y| {
            texture(x as u32 % 3, (x / 3.0).floor() - shift, y)
        })
    };
    for device in shapes() {
        let mut interpolator = Interpolator::new(&device, size, &format, Quality::Fast).unwrap();
        for shift in [0.0, 4.0] {
            interpolator
                .push(&[Plane {
                    bytes: &frame(shift),
                    stride: 75,
                }])
                .unwrap();
        }
        let [forward, backward] = [4.0, -4.0].map(|dx| flow(&device, size, 4, |_, _| [dx, 0.0]));
        interpolator.use_flows(&forward, &backward).unwrap();
        let (made, truth) = (grey_at(&mut interpolator, 0.5), frame(2.0));
        for (made, truth) in made.chunks(75).zip(truth.chunks(75)) {
            assert_eq!(made[..66], truth[..66]);
        }
    }
}

#[test]
fn a_pan_is_right_at_every_instant_and_the_ends_are_exact() {
    let mut interpolator = grey_pair(&device(), SIZE, [&pan(0.0), &pan(1.0)]);
    for instant in [0.1, 0.4, 0.5, 0.85] {
        let made = grey_at(&mut interpolator, instant);
        let score = psnr(&made, &pan(instant));
        assert!(score > 40.0, "{score} dB at {instant}");
    }
    assert!(grey_at(&mut interpolator, 0.0) == pan(0.0));
    assert!(grey_at(&mut interpolator, 1.0) == pan(1.0));
}

#[test]
fn pairs_that_are_skipped_leave_no_trace() {
    let mut interpolator = grey_pair(&device(), SIZE, [&pan(0.0), &pan(1.0)]);
    for last in 2..7 {
        push(&mut interpolator, SIZE, &pan(last as f32));
        if last != 4 {
            let score = psnr(&grey_at(&mut interpolator, 0.5), &pan(last as f32 - 0.5));
            assert!(score > 40.0, "{score} dB before frame {last}");
        }
    }
}

/// A square that moves by 16 and 8 pixels over a still background.
fn in_square(x: f32, y: f32, time: f32) -> bool {
    (40.0..88.0).contains(&(x - 16.0 * time)) && (30.0..78.0).contains(&(y - 8.0 * time))
}

fn square(time: f32) -> Vec<u8> {
    render(SIZE.width, SIZE.height, |x, y| {
        match in_square(x, y, time) {
            true => texture(2, x - 16.0 * time, y - 8.0 * time),
            false => texture(1, x, y),
        }
    })
}

#[test]
fn what_is_hidden_in_one_frame_comes_from_the_other() {
    for device in shapes() {
        let mut interpolator = grey_pair(&device, SIZE, [&square(0.0), &square(1.0)]);
        let [forward, backward] = [(0.0, 1.0), (1.0, -1.0)].map(|(time, sign)| {
            let vector = |x, y| {
                if in_square(x, y, time) {
                    [16.0 * sign, 8.0 * sign]
                } else {
                    [0.0; 2]
                }
            };
            flow(&device, SIZE, 1, vector)
        });
        interpolator.use_flows(&forward, &backward).unwrap();
        for instant in [0.25, 0.5, 0.75] {
            let made = grey_at(&mut interpolator, instant);
            let wrong = made
                .iter()
                .zip(square(instant))
                .filter(|(a, b)| a.abs_diff(*b) > 2)
                .count();
            // Of the 1,000 or so that are hidden in one frame.
            assert!(
                wrong < 200,
                "{wrong} pixels are wrong at {instant} on {device:?}"
            );
        }
    }
}

#[test]
fn estimated_flow_carries_a_mover_the_same_way_on_every_run() {
    let run = || {
        grey_at(
            &mut grey_pair(&device(), SIZE, [&square(0.0), &square(0.5)]),
            0.5,
        )
    };
    let made = run();
    let blend: Vec<_> = square(0.0)
        .into_iter()
        .zip(square(0.5))
        .map(|(a, b)| a.midpoint(b))
        .collect();
    let (score, blended) = (psnr(&made, &square(0.25)), psnr(&blend, &square(0.25)));
    assert!(score > blended + 5.0, "{score} dB against {blended} dB");
    assert!((0..3).all(|_| run() == made));
}

#[test]
fn a_small_fast_ball_stays_in_front_of_a_plain_wall() {
    let in_ball = |x: f32, y: f32, time: f32| (x - 40.0 - 60.0 * time).hypot(y - 60.0) < 7.0;
    let frame = |time| {
        render(SIZE.width, SIZE.height, |x, y| {
            if in_ball(x, y, time) { 220.0 } else { 50.0 }
        })
    };
    let mut interpolator = grey_pair(&device(), SIZE, [&frame(0.0), &frame(1.0)]);
    let [forward, backward] = [(0.0, 60.0), (1.0, -60.0)].map(|(time, dx)| {
        flow(&device(), SIZE, 1, |x, y| {
            [if in_ball(x, y, time) { dx } else { 0.0 }, 0.0]
        })
    });
    interpolator.use_flows(&forward, &backward).unwrap();
    let made = grey_at(&mut interpolator, 0.5);
    let bright = (54..66)
        .flat_map(|y| &made[y * SIZE.width..][64..76])
        .filter(|&&grey| grey > 200)
        .count();
    assert!(bright > 100, "{bright} pixels of the ball are left");
}

fn photo(name: &str, size: Size) -> Vec<u8> {
    let photo = image::open(format!("{SAMPLES}/{name}"))
        .expect("opencv-doc is installed")
        .into_luma8();
    image::imageops::thumbnail(&photo, size.width as u32, size.height as u32).into_raw()
}

#[test]
fn a_scene_cut_repeats_the_earlier_frame() {
    let size = Size::new(320, 240);
    let mut scenes: Vec<_> = [
        "rubberwhale1.png",
        "basketball1.png",
        "aloeL.jpg",
        "home.jpg",
    ]
    .map(|name| photo(name, size))
    .into();
    scenes.extend([vec![16; size.area()], vec![235; size.area()]]);
    let letterboxed = |scene: &Vec<u8>| {
        [
            &[16; 320 * 40],
            &scene[320 * 40..320 * 200],
            &[16; 320 * 40],
        ]
        .concat()
    };
    for scenes in [scenes.iter().map(letterboxed).collect(), scenes] {
        let mut interpolator = grey_pair(&device(), size, [&scenes[0], &scenes[0]]);
        for (index, pair) in scenes.windows(2).enumerate() {
            push(&mut interpolator, size, &pair[1]);
            assert!(grey_at(&mut interpolator, 0.7) == pair[0], "cut {index}");
        }
    }
}

#[test]
fn real_motion_noise_and_a_fade_are_no_cuts() {
    let size = Size::new(320, 240);
    let noise = |seed| {
        render(320, 240, |x, y| {
            60.0 + 16.0 * hash(seed, x as i32, y as i32)
        })
    };
    let faded = photo("home.jpg", size)
        .iter()
        .map(|&grey| grey - grey / 12)
        .collect();
    for [earlier, later] in [
        ["basketball1.png", "basketball2.png"].map(|name| photo(name, size)),
        ["aloeL.jpg", "aloeR.jpg"].map(|name| photo(name, size)),
        [noise(1), noise(2)],
        [photo("home.jpg", size), faded],
    ] {
        assert!(grey_at(&mut grey_pair(&device(), size, [&earlier, &later]), 0.5) != earlier);
    }
}

#[test]
fn wild_flow_is_harmless_and_bad_input_is_refused() {
    let (device, wall) = (device(), vec![77; SIZE.area()]);
    let mut interpolator = grey_pair(&device, SIZE, [&wall, &wall]);
    let values = [f32::NAN, f32::INFINITY, -1e10, 2047.0, -2047.0, 300.0, 0.0];
    let pick = |seed, x: f32, y: f32| values[(hash(seed, x as i32, y as i32) * 7.0) as usize];
    let wild = flow(&device, SIZE, 2, |x, y| [pick(1, x, y), pick(2, x, y)]);
    interpolator.use_flows(&wild, &wild).unwrap();
    assert!(grey_at(&mut interpolator, 0.3) == wall);

    for instant in [-0.1, 1.5, f32::NAN] {
        assert!(
            interpolator
                .frame_at(instant)
                .unwrap_err()
                .to_string()
                .contains("0 to 1")
        );
    }
    let small = flow(&device, Size::new(16, 16), 1, |_, _| [0.0; 2]);
    assert!(interpolator.use_flows(&wild, &small).is_err());
    assert!(interpolator.push(&[]).is_err());
    assert!(
        interpolator
            .push(&[Plane {
                bytes: &wall[1..],
                stride: SIZE.width
            }])
            .is_err()
    );
    interpolator.reset();
    push(&mut interpolator, SIZE, &wall);
    assert!(
        interpolator
            .frame_at(0.5)
            .unwrap_err()
            .to_string()
            .contains("two frames")
    );

    let wide = Component {
        plane: 0,
        offset: 0,
        step: 1,
        halved: [false; 2],
        bits: 16,
    };
    assert!(Format::new(&[wide], PixelLayout::GREY).is_err());
    assert!(Format::new(&[], PixelLayout::GREY).is_err());
}
