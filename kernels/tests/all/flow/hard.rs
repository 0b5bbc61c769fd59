//! Small movers, occlusion, light and confidence.

use flowsentry_kernels::flow::{Algorithm, Anchor, Flow};
use flowsentry_kernels::{Quality, Size};

use super::{error, estimate, settings};
use crate::support::texture::{hash, render, texture};
use crate::support::{device, shapes};

const SIZE: Size = Size::new(384, 216);

/// A textured rectangle that moves to the right before a still, noisy background.
struct Mover {
    left: usize,
    size: Size,
    step_px: usize,
}

impl Mover {
    const TOP: usize = 80;

    fn frames(&self) -> [Vec<u8>; 2] {
        [0, 1].map(|index| {
            render(SIZE.width, SIZE.height, |x, y| {
                let (u, v) = (
                    x - (self.left + index * self.step_px) as f32,
                    y - Self::TOP as f32,
                );
                let inside = (0.0..self.size.width as f32).contains(&u)
                    && (0.0..self.size.height as f32).contains(&v);
                let grey = match inside {
                    true => 0.4 * texture(8, 2.0 * u, 2.0 * v),
                    false => 110.0 + 0.3 * texture(3, x, y),
                };
                grey + 4.0 * hash(index as u32, x as i32, y as i32)
            })
        })
    }

    /// The cells of `flow` in the mover's rows, and in `width` columns from `left` on.
    fn cells(&self, flow: &Flow, left: usize, width: usize) -> Vec<usize> {
        let within = |cell: &usize| {
            let centre = |index: usize| index * flow.grid() + flow.grid() / 2;
            (left..left + width).contains(&centre(cell % flow.cells().width))
                && (Self::TOP..Self::TOP + self.size.height)
                    .contains(&centre(cell / flow.cells().width))
        };
        (0..flow.cells().area()).filter(within).collect()
    }
}

fn mean(cells: &[usize], value: impl Fn(usize) -> f32) -> f32 {
    cells.iter().map(|&cell| value(cell)).sum::<f32>() / cells.len() as f32
}

#[test]
fn small_and_fast_movers_are_followed() {
    for (quality, width, height, step_px) in [
        (Quality::Fast, 10, 24, 5),
        (Quality::Fast, 24, 24, 16),
        (Quality::Balanced, 16, 16, 16),
        (Quality::Balanced, 32, 32, 40),
        (Quality::Accurate, 12, 12, 16),
    ] {
        let mover = Mover {
            left: 150,
            size: Size::new(width, height),
            step_px,
        };
        let mut settings = settings(Algorithm::Auto, quality);
        (settings.grid, settings.anchor) = (4, Anchor::Current);
        let flow = estimate(&device(), SIZE, &mover.frames(), &settings);
        let vectors = flow.vectors().read().unwrap();
        let cells = mover.cells(&flow, mover.left + step_px, width);
        let miss = |cell: usize| (vectors[cell][0] - step_px as f32).hypot(vectors[cell][1]);
        let share = mean(&cells, miss) / step_px as f32;
        assert!(share < 0.25, "{quality:?}, {}: {share}", mover.size);
    }
}

#[test]
fn confidence_is_low_where_a_pixel_is_hidden_in_the_other_frame() {
    let mover = Mover {
        left: 150,
        size: Size::new(60, 60),
        step_px: 12,
    };
    let frames = mover.frames();
    // The background that is about to be covered, and that which has just come out.
    for (anchor, hidden_from) in [(Anchor::Previous, 210), (Anchor::Current, 150)] {
        let mut settings = settings(Algorithm::Auto, Quality::Balanced);
        (settings.grid, settings.anchor) = (2, anchor);
        let plain = estimate(&device(), SIZE, &frames, &settings);
        assert!(plain.confidence().is_none());
        settings.confidence = true;
        let flow = estimate(&device(), SIZE, &frames, &settings);
        assert_eq!(
            flow.vectors().read().unwrap(),
            plain.vectors().read().unwrap()
        );
        let confidence = flow.confidence().unwrap().read().unwrap();
        let over = |left, width| {
            mean(&mover.cells(&flow, left, width), |cell| {
                f32::from(confidence[cell])
            })
        };
        let [hidden, on_mover, far_off] = [over(hidden_from, 12), over(170, 30), over(20, 100)];
        assert!(
            hidden < 64.0 && on_mover > 200.0 && far_off > 200.0,
            "{anchor:?}: {hidden}, {on_mover}, {far_off}"
        );
    }
}

#[test]
fn a_change_of_exposure_or_a_fog_is_not_taken_for_motion() {
    let size = Size::new(161, 121);
    for (gains, lifts) in [([0.7, 0.8], [10.0, 30.0]), ([0.08, 0.08], [150.0, 153.0])] {
        let frames = [0, 1].map(|index| {
            render(size.width, size.height, |x, y| {
                lifts[index] + gains[index] * texture(4, x - 6.5 * index as f32, y)
            })
        });
        for device in shapes() {
            let flow = estimate(
                &device,
                size,
                &frames,
                &settings(Algorithm::Auto, Quality::Balanced),
            );
            let error = error(&flow, |_, _| [6.5, 0.0]);
            assert!(error < 0.3, "{device:?}, {gains:?}: {error}");
        }
    }
}
