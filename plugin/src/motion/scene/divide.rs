//! Tells when the cells of one mover are really two.

use super::field::Field;
use super::geometry::Xy;
use super::outline::{self, Profile};

/// The smaller part has at least this share of the pixels.
const LEAST_SHARE: f32 = 0.1;
/// A waist is this much thinner than the lesser of the bodies on its two sides.
const WAIST: f32 = 0.6;
/// The share of the flow's variance that a cut must explain.
const EXPLAINED: f32 = 0.55;

type Parts = (Vec<usize>, Vec<usize>);
type Axis = fn(Xy) -> f32;
const X: Axis = |point| point.x;
const Y: Axis = |point| point.y;

/// `cells` in two parts, if they lie apart, stand side by side or go different ways.
pub(super) fn parts(field: &Field, cells: &[usize]) -> Option<Parts> {
    side_by_side(field, cells)
        .or_else(|| one_above_the_other(field, cells))
        .or_else(|| sheared(field, cells, true))
        .or_else(|| sheared(field, cells, false))
}

fn cut(field: &Field, cells: &[usize], along: Axis, at: f32) -> Parts {
    let before = |cell: &usize| along(field.rect(*cell).centre()) < at;
    cells.iter().copied().partition(before)
}

fn is_balanced(part: f32, whole: f32) -> bool {
    part.min(whole - part) >= LEAST_SHARE * whole
}

/// The thinnest place between two thick ones, if it is a waist.
fn waist(profile: &Profile) -> Option<f32> {
    let counts = &profile.counts;
    let mut peaks_after = counts.clone();
    for line in (1..counts.len()).rev() {
        peaks_after[line - 1] = peaks_after[line - 1].max(peaks_after[line]);
    }
    let whole: f32 = counts.iter().sum();
    let (mut part, mut peak_before) = (0.0, 0.0f32);
    let (mut best, mut thinnest) = (None, WAIST);
    for (line, &count) in counts.iter().enumerate() {
        part += count;
        peak_before = peak_before.max(count);
        let thickness = count / peak_before.min(peaks_after[line]).max(1.0);
        if thickness < thinnest && is_balanced(part, whole) {
            (best, thinnest) = (Some(profile.start + line as f32 + 0.5), thickness);
        }
    }
    best
}

/// Upright bodies need only a waist between them. Others need a wide gap, since a vehicle has
/// thin places too, and passes behind poles.
fn side_by_side(field: &Field, cells: &[usize]) -> Option<Parts> {
    let parts = cut(field, cells, X, waist(&Profile::of_columns(field, cells))?);
    let (left, right) = (
        outline::body(field, &parts.0)?,
        outline::body(field, &parts.1)?,
    );
    let (a, b) = (left.size(), right.size());
    let upright = |size: Xy| size.y > 1.8 * size.x && size.y > 0.6 * a.y.max(b.y);
    // Not the two halves of one walker behind a pole.
    let broad = left.union(right).size().x > 0.55 * a.y.max(b.y);
    let apart = left.gap(right).x > 0.3 * a.y.min(b.y);
    (broad && (upright(a) || upright(b)) && a.y.min(b.y) > 0.6 * a.y.max(b.y) || apart && broad)
        .then_some(parts)
}

/// Head, body and legs often come apart, so the gap must be wide.
fn one_above_the_other(field: &Field, cells: &[usize]) -> Option<Parts> {
    let parts = cut(field, cells, Y, waist(&Profile::of_rows(field, cells))?);
    let (upper, lower) = (
        outline::body(field, &parts.0)?,
        outline::body(field, &parts.1)?,
    );
    (upper.gap(lower).y > 0.3 * upper.union(lower).size().side()).then_some(parts)
}

/// Cuts where the flow changes from one motion to another.
fn sheared(field: &Field, cells: &[usize], upright_cut: bool) -> Option<Parts> {
    let along = if upright_cut { X } else { Y };
    let place = |cell: usize| along(field.centre(cell));
    let mut cells = cells.to_vec();
    cells.sort_by(|&a, &b| place(a).total_cmp(&place(b)));
    let whole = field.total(&cells);
    let weighted = |cell: usize| field.flow(cell) * field.pixels(cell);
    let (mut sum, mut squares) = (Xy::default(), 0.0);
    for &cell in &cells {
        sum += weighted(cell);
        squares += weighted(cell).dot(field.flow(cell));
    }

    let (mut part, mut part_sum) = (0.0, Xy::default());
    let (mut best, mut most) = (None, EXPLAINED * (squares - sum.dot(sum) / whole));
    for (index, pair) in cells.windows(2).enumerate() {
        part += field.pixels(pair[0]);
        part_sum += weighted(pair[0]);
        if place(pair[0]) == place(pair[1]) || !is_balanced(part, whole) {
            continue;
        }
        let (first, second) = (part_sum / part, (sum - part_sum) / (whole - part));
        let explained = (first - second).dot(first - second) * part * (whole - part) / whole;
        if explained > most {
            (most, best) = (explained, Some((index + 1, first, second)));
        }
    }
    let (index, first, second) = best?;
    let apart = (first - second).length();
    let fast = apart / field.step_s > 0.4 * whole.sqrt();
    // Legs outrun a body, and a near end a far one, but neither goes the other way.
    let differ = apart > if upright_cut { 0.8 } else { 1.3 } * first.length().max(second.length());
    let after = cells.split_off(index);
    // Flow often covers only a part of a narrow body that leaps, so that is not cut lengthwise.
    let size = outline::body(field, &[&cells[..], &after].concat())?.size();
    let broad = !upright_cut || size.x > 0.45 * size.y;
    (fast && differ && broad).then_some((cells, after))
}
