//! Block matching against a plain search.

use flowsentry_kernels::block_match::{BlockMatchSettings, BlockMatcher};
use flowsentry_kernels::flow::Anchor;
use flowsentry_kernels::{Device, Image, Size};

use crate::support::texture::{hash, render, texture};
use crate::support::{device, shapes};

fn settings(search_window: usize, block_window: usize) -> BlockMatchSettings {
    let mut settings = BlockMatchSettings::default();
    settings.search_window = search_window;
    settings.block_window = block_window;
    settings
}

/// The field of each frame but the first.
fn run(
    device: &Device,
    size: Size,
    settings: &BlockMatchSettings,
    frames: &[&[u8]],
) -> Vec<Vec<[f32; 2]>> {
    let mut matcher = BlockMatcher::new(device, size, settings).unwrap();
    let push = |pixels: &&[u8]| {
        matcher
            .push(&Image::from_pixels(device, size, pixels).unwrap())
            .unwrap()
    };
    let flows: Vec<_> = frames.iter().filter_map(push).collect();
    assert_eq!(flows.len(), frames.len() - 1);
    flows
        .iter()
        .map(|flow| flow.vectors().read().unwrap())
        .collect()
}

fn plain_search(
    size: Size,
    settings: &BlockMatchSettings,
    earlier: &[u8],
    later: &[u8],
) -> Vec<[f32; 2]> {
    let (width, height, grid) = (size.width as i32, size.height as i32, settings.grid as i32);
    let (blocks, searched, sign) = match settings.anchor {
        Anchor::Previous => (earlier, later, 1),
        Anchor::Current => (later, earlier, -1),
    };
    let pixel = |frame: &[u8], x: i32, y: i32| {
        frame[(y.clamp(0, height - 1) * width + x.clamp(0, width - 1)) as usize]
    };
    let square = |side: usize| {
        let half = side as i32 / 2;
        (-half..=half).flat_map(move |y| (-half..=half).map(move |x| (x, y)))
    };
    let best = |x: i32, y: i32| {
        let sad = |dx, dy| -> u32 {
            let difference = |(i, j)| {
                pixel(blocks, x + i, y + j).abs_diff(pixel(searched, x + i + dx, y + j + dy))
            };
            square(settings.block_window)
                .map(difference)
                .map(u32::from)
                .sum()
        };
        let (dx, dy) = square(settings.search_window)
            .min_by_key(|&(dx, dy)| (sad(dx, dy), dx * dx + dy * dy))
            .unwrap();
        [(sign * dx) as f32, (sign * dy) as f32]
    };
    let middles = |side: i32| {
        (0..side)
            .step_by(settings.grid)
            .map(move |at| (at + grid / 2).min(side - 1))
    };
    middles(height)
        .flat_map(|y| middles(width).map(move |x| best(x, y)))
        .collect()
}

/// Few grey levels make many ties, and their distance makes the largest sums.
fn speckle(size: Size, seed: u32) -> Vec<u8> {
    render(size.width, size.height, |x, y| {
        255.0 * hash(seed, x as i32 / 2, y as i32 / 2).round()
    })
}

fn assert_exact(size: Size, settings: &BlockMatchSettings, pairs: u32) {
    let frames: Vec<_> = (0..=pairs).map(|seed| speckle(size, seed)).collect();
    let frames: Vec<_> = frames.iter().map(Vec::as_slice).collect();
    let expected: Vec<_> = frames
        .windows(2)
        .map(|pair| plain_search(size, settings, pair[0], pair[1]))
        .collect();
    for device in shapes() {
        assert!(
            run(&device, size, settings, &frames) == expected,
            "{device:?} {size} {settings:?}"
        );
    }
}

#[test]
fn tiny_block_match_equals_a_plain_search() {
    assert_exact(Size::new(37, 19), &settings(3, 7), 1);
}

#[test]
fn every_pixel_is_exact_across_tiles_and_frames() {
    assert_exact(Size::new(141, 67), &BlockMatchSettings::default(), 2);
}

#[test]
fn the_largest_windows_are_exact() {
    for mut settings in [settings(127, 7), settings(5, 31)] {
        settings.grid = 8;
        assert_exact(Size::new(75, 41), &settings, 1);
    }
}

#[test]
fn grid_and_anchor_choose_the_pixels() {
    for grid in [2, 4] {
        let mut settings = settings(9, 7);
        (settings.grid, settings.anchor) = (grid, Anchor::Current);
        assert_exact(Size::new(65, 33), &settings, 2);
    }
}

#[test]
fn a_search_split_over_launches_finds_the_longest_offset() {
    let size = Size::new(160, 128);
    let frames = [0.0, 62.0].map(|shift| render(160, 128, |x, y| texture(1, x - shift, y - shift)));
    let field = &run(
        &device(),
        size,
        &settings(127, 7),
        &[&frames[0], &frames[1]],
    )[0];
    for y in 3..60 {
        assert!(
            field[y * 160..][3..90]
                .iter()
                .all(|&vector| vector == [62.0; 2]),
            "row {y}"
        );
    }
}

#[test]
fn a_flat_wall_stays_still_when_the_light_changes() {
    let size = Size::new(48, 32);
    for device in shapes() {
        let frames = [90, 140].map(|grey| vec![grey; size.area()]);
        let field = &run(
            &device,
            size,
            &BlockMatchSettings::default(),
            &[&frames[0], &frames[1]],
        )[0];
        assert!(field.iter().all(|&vector| vector == [0.0; 2]));
    }
}

#[test]
fn reset_forgets_the_frame_and_bad_input_is_refused() {
    let (device, size) = (device(), Size::new(32, 16));
    let frame = Image::from_pixels(&device, size, &speckle(size, 0)).unwrap();
    let mut matcher = BlockMatcher::new(&device, size, &BlockMatchSettings::default()).unwrap();
    assert!(matcher.push(&frame).unwrap().is_none());
    matcher.reset();
    assert!(matcher.push(&frame).unwrap().is_none());
    let other = Image::from_pixels(&device, Size::new(16, 32), &speckle(size, 0)).unwrap();
    assert!(
        matcher
            .push(&other)
            .unwrap_err()
            .to_string()
            .contains("16x32")
    );

    for (search, block, named) in [
        (20, 7, "search-window"),
        (129, 7, "search-window"),
        (21, 33, "block-window"),
        (21, 0, "block-window"),
    ] {
        let refusal = BlockMatcher::new(&device, size, &settings(search, block))
            .err()
            .unwrap();
        assert!(refusal.to_string().contains(named), "{refusal}");
    }
}
