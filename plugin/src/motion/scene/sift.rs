//! Sets aside the cells that differ for some reason other than a mover.

use super::field::Field;
use super::places::Places;
use super::{Findings, Rules};
use crate::meta::candidates::Reason;

/// The cells of `differing` that may belong to a mover, and for each cell whether it is only lit.
pub(super) fn sift(
    places: &Places,
    field: &Field,
    differing: Vec<usize>,
    tracked: &[bool],
    rules: Rules,
    findings: &mut Findings,
) -> (Vec<usize>, Vec<bool>) {
    let objection = |cell: usize| {
        let (mut showing, mut novel) = (0, 0);
        for cell in field
            .around(cell)
            .chain([cell; 3])
            .map(|cell| &field.cells[cell])
        {
            showing += u32::from(cell.showing);
            novel += u32::from(cell.novel);
        }
        let sway = places.sway(cell);
        let speed = field.flow(cell).length() / field.step_s;
        if rules.ignored[cell] {
            Some(Reason::Ignored)
        } else if showing > 2 * novel + 4 {
            Some(Reason::Light)
        } else if !tracked[cell] && sway > 0.005 * field.unit() && speed < 3.0 * sway {
            Some(Reason::Swaying)
        } else {
            None
        }
    };
    let judged: Vec<_> = differing
        .into_iter()
        .map(|cell| (cell, objection(cell)))
        .collect();
    let with = |wanted: Option<Reason>| -> Vec<usize> {
        let found = judged.iter().filter(|(_, reason)| *reason == wanted);
        found.map(|&(cell, _)| cell).collect()
    };
    for reason in [Reason::Ignored, Reason::Light, Reason::Swaying] {
        let groups = field.groups(&with(Some(reason)), |_, _| true);
        let rects = groups.iter().filter_map(|cells| field.bounds(cells));
        let large = rects.filter(|rect| rect.area() >= rules.min_size * field.picture.area());
        findings.rejected.extend(large.map(|rect| (rect, reason)));
    }
    let mut lit = vec![false; field.cells.len()];
    with(Some(Reason::Light))
        .into_iter()
        .for_each(|cell| lit[cell] = true);
    (with(None), lit)
}
