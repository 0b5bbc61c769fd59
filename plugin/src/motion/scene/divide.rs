//! Tells when the cells of one mover are really two.

use super::field::Field;
use super::geometry::Xy;
use super::mover::Mover;

/// The smaller part has at least this share of the pixels.
const LEAST_SHARE: f32 = 0.2;
/// The share of the flow's variance that a cut must explain. A smooth ramp reaches 0.75.
const EXPLAINED: f32 = 0.6;

type Parts = (Vec<usize>, Vec<usize>);

/// The mover's cells in two parts, if they lie apart or go different ways.
pub(super) fn parts(field: &Field, mover: &Mover) -> Option<Parts> {
    let axes: [fn(Xy) -> f32; 2] = [|point| point.x, |point| point.y];
    axes.into_iter().enumerate().find_map(|(index, along)| {
        let mut cells = mover.cells.clone();
        cells.sort_by(|&a, &b| along(field.rect(a).min).total_cmp(&along(field.rect(b).min)));
        let size = field.bounds(&cells)?.size();
        // Head, body and legs often come apart, so a gap between rows must be wider.
        let least_gap = if index == 0 {
            0.08 * size.y
        } else {
            0.5 * size.x
        };
        let cut = gap(field, &cells, along, least_gap)
            .or_else(|| shear(field, mover, &cells, along, index == 0))?;
        let second = cells.split_off(cut);
        Some((cells, second))
    })
}

fn is_balanced(part: f32, whole: f32) -> bool {
    part.min(whole - part) >= LEAST_SHARE * whole
}

/// The place in the sorted `cells` with free space before it.
fn gap(field: &Field, cells: &[usize], along: fn(Xy) -> f32, least_gap: f32) -> Option<usize> {
    let (whole, mut part, mut end) = (field.total(cells), 0.0, f32::MIN);
    cells.iter().position(|&cell| {
        let rect = field.rect(cell);
        let found = along(rect.min) - end >= least_gap.max(2.0) && is_balanced(part, whole);
        part += field.pixels(cell);
        end = end.max(along(rect.max));
        found
    })
}

/// The place in the sorted `cells` at which the flow changes from one motion to another.
fn shear(
    field: &Field,
    mover: &Mover,
    cells: &[usize],
    along: fn(Xy) -> f32,
    upright: bool,
) -> Option<usize> {
    let whole = field.total(cells);
    let weighted = |cell: usize| field.flow(cell) * field.pixels(cell);
    let sum = cells
        .iter()
        .fold(Xy::default(), |sum, &cell| sum + weighted(cell));
    let squares: f32 = cells
        .iter()
        .map(|&cell| weighted(cell).dot(field.flow(cell)))
        .sum();
    let variance = squares - sum.dot(sum) / whole;

    let (mut part, mut part_sum) = (0.0, Xy::default());
    let mut best = None;
    let mut most = EXPLAINED * variance;
    for (index, pair) in cells.windows(2).enumerate() {
        part += field.pixels(pair[0]);
        part_sum += weighted(pair[0]);
        if along(field.centre(pair[0])) == along(field.centre(pair[1])) || !is_balanced(part, whole)
        {
            continue;
        }
        let (first, second) = (part_sum / part, (sum - part_sum) / (whole - part));
        let explained = (first - second).dot(first - second) * part * (whole - part) / whole;
        if explained > most {
            (most, best) = (explained, Some((index + 1, first, second)));
        }
    }
    let (cut, first, second) = best?;
    let apart = (first - second).length();
    let fast = apart / field.step_s > 0.3 * mover.rect.size().side();
    // Legs outrun a body, and a near end a far one, but neither goes the other way.
    let differ = apart > if upright { 0.8 } else { 1.3 } * first.length().max(second.length());
    (fast && differ).then_some(cut)
}
