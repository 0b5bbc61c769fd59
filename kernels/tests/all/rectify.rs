//! Rectification against bilinear sampling along the exact map. Its kernel has one shape.

use flowsentry_kernels::rectify::{Channel, Rectifier};
use flowsentry_kernels::{Image, Size};

use crate::support::device;
use crate::support::texture::{render, texture};

const SIZE: Size = Size::new(37, 22);

/// Turned, shifted past two borders and a little bent.
fn source_of([x, y]: [f64; 2]) -> [f64; 2] {
    [1.1 * x + 0.05 * y - 2.3, y - 0.04 * x + 5e-4 * x * x + 1.7]
}

/// Checks every pixel that is clearly inside or clearly outside the camera's picture.
fn assert_matches(result: &[f64], source: &[f64], black: f64, tolerance: f64) {
    let last = [SIZE.width - 1, SIZE.height - 1].map(|side| side as f64);
    let (mut inside, mut outside) = (0, 0);
    for (at, &found) in result.iter().enumerate() {
        let [x, y] = source_of([(at % SIZE.width) as f64, (at / SIZE.width) as f64]);
        let margin = x.min(y).min(last[0] - x).min(last[1] - y);
        if margin < -0.6 {
            assert_eq!(found, black, "at {x}, {y}");
            outside += 1;
        } else if margin > 0.0 {
            let pixel = |dx, dy| source[(y as usize + dy) * SIZE.width + x as usize + dx];
            let row = |dy| pixel(0, dy) + x.fract() * (pixel(1, dy) - pixel(0, dy));
            let expected = row(0) + y.fract() * (row(1) - row(0));
            assert!((found - expected).abs() <= tolerance, "{found}, {expected}");
            inside += 1;
        }
    }
    assert!(inside > 500 && outside > 50);
}

fn floats<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

#[test]
fn tiny_rectify_follows_the_map_and_blacks_out_what_is_unseen() {
    let pixels = render(SIZE.width, SIZE.height, |x, y| texture(1, x, y));
    let image = Image::from_pixels(&device(), SIZE, &pixels).unwrap();
    let mut rectifier = Rectifier::new(&device(), SIZE, source_of).unwrap();
    let result = rectifier.rectify(&image).unwrap().read().unwrap();
    assert_matches(&floats(&result), &floats(&pixels), 0.0, 0.7);

    let mut identity = Rectifier::new(&device(), SIZE, |place| place).unwrap();
    assert_eq!(identity.rectify(&image).unwrap().read().unwrap(), pixels);
}

#[test]
fn tiny_rectify_writes_one_deep_channel_of_an_interleaved_plane() {
    let pixels = render(SIZE.width, SIZE.height, |x, y| texture(2, x, y));
    let samples: Vec<u16> = pixels.iter().map(|&grey| 4 * u16::from(grey)).collect();
    let pairs: Vec<[u16; 2]> = samples.iter().map(|&v| [0xffff, v << 6]).collect();
    let bytes = Size::new(SIZE.width * 4, SIZE.height);
    let plane = Image::from_pixels(&device(), bytes, bytemuck::cast_slice(&pairs)).unwrap();
    let target = device().upload(&vec![[7_u16; 2]; 1 + SIZE.area()]).unwrap();
    let channel = Channel {
        offset_bytes: 2,
        step_bytes: 4,
        depth_bits: 10,
        black: 512,
        target_plane_bytes: 4,
        target_pitch_bytes: bytes.width,
    };
    let mut rectifier = Rectifier::new(&device(), SIZE, source_of).unwrap();
    let mut rectify = |channel| rectifier.rectify_channel(&plane, channel, &target.as_bytes());
    rectify(channel).unwrap();

    let written = target.read().unwrap();
    assert!(written.iter().all(|pair| pair[0] == 7) && written[0] == [7, 7]);
    let sample = |pair: &[u16; 2]| f64::from(pair[1]) / 64.0;
    let result: Vec<f64> = written[1..].iter().map(sample).collect();
    assert!(result.iter().all(|sample| sample.fract() == 0.0));
    assert_matches(&result, &floats(&samples), 512.0, 1.5);

    let past_the_end = Channel {
        target_plane_bytes: 5,
        ..channel
    };
    assert!(rectify(past_the_end).is_err());
}
