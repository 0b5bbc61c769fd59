//! Shares each frame's cells out among the movers.

use super::divide;
use super::field::Field;
use super::geometry::{Rect, Xy, xy};
use super::mover::Mover;

/// How long a track, and a mover without one, may go unseen. Behind another mover it is longer.
const LOST_S: f32 = 1.0;
const LOST_IN_CROWD_S: f32 = 2.5;
const CANDIDATE_LOST_S: f32 = 0.2;
/// How long a mover must seem to be two before it is.
const DIVIDING_S: f32 = 0.28;
/// Bounds the work in a picture that is all noise. The largest blobs come first.
const MAX_MOVERS: usize = 200;

struct Blob {
    cells: Vec<usize>,
    rect: Rect,
    pixels: f32,
}

impl Blob {
    fn pixels_in(&self, field: &Field, rect: Rect) -> f32 {
        if rect.intersection(self.rect).area() == 0.0 {
            return 0.0;
        }
        let inside = self
            .cells
            .iter()
            .filter(|&&cell| rect.contains(field.centre(cell)));
        inside.map(|&cell| field.pixels(cell)).sum()
    }

    /// Whether the blob lies mostly in the mover's box, or fills a good part of it.
    fn suits(&self, field: &Field, mover: &Mover) -> bool {
        self.pixels_in(field, mover.rect) >= 0.25 * mover.pixels
            || self.pixels_in(field, surroundings(mover)) >= 0.5 * self.pixels
    }
}

fn surroundings(mover: &Mover) -> Rect {
    mover.rect.grown(mover.rect.size() * 0.15 + xy(1.0, 1.0))
}

#[derive(Default)]
pub(super) struct Tracker {
    /// The oldest first.
    pub movers: Vec<Mover>,
}

impl Tracker {
    pub fn predict(&mut self, step_s: f32) {
        self.movers
            .iter_mut()
            .for_each(|mover| mover.predict(step_s));
    }

    /// Follows the movers into a frame in which the cells `active` show something.
    pub fn follow(&mut self, field: &Field, active: &[usize], least_pixels: f32) {
        let blob = |cells: Vec<usize>| {
            let (rect, pixels) = (field.bounds(&cells)?, field.total(&cells));
            Some(Blob {
                cells,
                rect,
                pixels,
            })
        };
        let mut blobs: Vec<_> = field.blobs(active).into_iter().filter_map(blob).collect();
        blobs.sort_by(|a, b| b.pixels.total_cmp(&a.pixels));

        self.locate_crowds(field, &blobs);
        blobs.retain(|blob| !self.give_to_tracks(field, blob));
        blobs.retain(|blob| !self.give_to_lost_track(field, blob));
        blobs.retain(|blob| !self.give_to_candidate(field, blob));
        self.movers.iter_mut().for_each(|mover| mover.update(field));
        self.divide(field);
        self.movers.retain(|mover| !is_lost(field, mover));
        self.begin(field, blobs, least_pixels);
    }

    fn claimants(&self, field: &Field, blob: &Blob) -> Vec<usize> {
        let claims = |mover: &Mover| mover.id.is_some() && blob.suits(field, mover);
        (0..self.movers.len())
            .filter(|&index| claims(&self.movers[index]))
            .collect()
    }

    /// Finds each track that shares a blob by its look. The lowest in the picture is the nearest.
    fn locate_crowds(&mut self, field: &Field, blobs: &[Blob]) {
        let claims = blobs.iter().map(|blob| self.claimants(field, blob));
        let mut crowd: Vec<_> = claims.filter(|claims| claims.len() > 1).flatten().collect();
        if crowd.is_empty() {
            return;
        }
        let bottom = |index: usize| self.movers[index].rect.max.y;
        crowd.sort_by(|&a, &b| bottom(b).total_cmp(&bottom(a)).then(a.cmp(&b)));
        crowd.dedup();
        let mut covered = vec![0.0f32; field.cells.len()];
        for index in crowd {
            let mover = &mut self.movers[index];
            mover.locate(field, &covered);
            for cell in field.within(mover.rect) {
                covered[cell] = covered[cell].max((1.5 * affinity(field, mover, cell)).min(1.0));
            }
        }
    }

    fn give_to_tracks(&mut self, field: &Field, blob: &Blob) -> bool {
        let claimants = self.claimants(field, blob);
        match claimants[..] {
            [] => return false,
            [only] => self.movers[only].cells.extend(&blob.cells),
            _ => {
                for &cell in &blob.cells {
                    let scored = claimants
                        .iter()
                        .map(|&index| (index, affinity(field, &self.movers[index], cell)));
                    if let Some((index, _)) = scored.max_by(|a, b| a.1.total_cmp(&b.1)) {
                        self.movers[index].cells.push(cell);
                    }
                }
                for index in claimants {
                    self.movers[index].in_crowd |= blob.pixels > 0.3 * self.movers[index].pixels;
                }
            }
        }
        true
    }

    /// A track that found nothing where it was expected takes a blob of its size nearby.
    fn give_to_lost_track(&mut self, field: &Field, blob: &Blob) -> bool {
        let distance = |mover: &Mover| {
            let alike = (0.4..2.5).contains(&(blob.pixels / mover.pixels));
            let reach = mover.rect.size().side() * (0.6 + mover.unseen_s);
            let distance = (blob.rect.centre() - mover.rect.centre()).length() / reach;
            let lost = field.total(&mover.cells) < 0.15 * mover.pixels;
            (mover.id.is_some() && lost && alike && distance < 1.0).then_some(distance)
        };
        self.give_to_nearest(blob, distance)
    }

    fn give_to_candidate(&mut self, field: &Field, blob: &Blob) -> bool {
        let distance = |mover: &Mover| {
            let offset = (blob.rect.centre() - mover.rect.centre()).length();
            let distance = offset / mover.rect.union(blob.rect).size().side();
            let near = mover.cells.is_empty() && distance < 0.6;
            let unlike = (blob.pixels / mover.pixels).ln().abs();
            (mover.id.is_none() && (near || blob.suits(field, mover)))
                .then_some(distance + 0.3 * unlike)
        };
        self.give_to_nearest(blob, distance)
    }

    fn give_to_nearest(&mut self, blob: &Blob, distance: impl Fn(&Mover) -> Option<f32>) -> bool {
        let near = self
            .movers
            .iter_mut()
            .filter_map(|mover| Some((distance(mover)?, mover)));
        let nearest = near.min_by(|a, b| a.0.total_cmp(&b.0));
        nearest
            .map(|(_, mover)| mover.cells.extend(&blob.cells))
            .is_some()
    }

    fn divide(&mut self, field: &Field) {
        let mut parted = Vec::new();
        for mover in &mut self.movers {
            let Some((first, second)) = divide::parts(field, mover) else {
                mover.divided_s = (mover.divided_s - field.step_s).max(0.0);
                continue;
            };
            mover.divided_s += field.step_s;
            if mover.divided_s < DIVIDING_S {
                continue;
            }
            let Some((mut heir, mut other)) =
                Mover::new(field, first).zip(Mover::new(field, second))
            else {
                continue;
            };
            // The part that is larger and goes on as before keeps the track.
            let claim = |part: &Mover| {
                part.pixels / ((part.velocity - mover.velocity).length() + 0.02 * field.unit())
            };
            if claim(&other) > claim(&heir) {
                std::mem::swap(&mut heir, &mut other);
            }
            (heir.id, heir.age_s, other.age_s) = (mover.id, mover.age_s, mover.age_s);
            *mover = heir;
            parted.push(other);
        }
        self.movers.extend(parted);
    }

    /// Makes movers of the blobs that nobody took. Pieces above one another are one.
    fn begin(&mut self, field: &Field, blobs: Vec<Blob>, least_pixels: f32) {
        let mut wholes: Vec<Blob> = Vec::new();
        for blob in blobs.into_iter().take(MAX_MOVERS) {
            let belongs = |whole: &&mut Blob| {
                let gap = whole.rect.gap(blob.rect);
                gap.x < 0.0 && gap.y < 0.4 * whole.rect.size().x
            };
            match wholes.iter_mut().find(belongs) {
                Some(whole) => {
                    whole.rect = whole.rect.union(blob.rect);
                    whole.pixels += blob.pixels;
                    whole.cells.extend(blob.cells);
                }
                None => wholes.push(blob),
            }
        }
        let room = MAX_MOVERS.saturating_sub(self.movers.len());
        let large = wholes
            .into_iter()
            .filter(|blob| blob.pixels >= least_pixels);
        self.movers.extend(
            large
                .filter_map(|blob| Mover::new(field, blob.cells))
                .take(room),
        );
    }
}

/// How well a cell suits a mover, from 0 to 1.
fn affinity(field: &Field, mover: &Mover, cell: usize) -> f32 {
    let centre = field.centre(cell);
    let grey = field.cells[cell].greys.map(f32::from).iter().sum::<f32>() / 4.0;
    let outside = mover.rect.gap(Rect::around(centre, Xy::default()));
    let outside = outside.length() / (0.15 * mover.rect.size().least()).max(1.0);
    mover.look.fit(mover.rect, centre, grey) * mover.agreement(field)(cell)
        / (1.0 + outside * outside)
}

fn is_lost(field: &Field, mover: &Mover) -> bool {
    let inside = mover.rect.intersection(field.picture).area() / mover.rect.area().max(1.0);
    let patience_s = match mover.id {
        _ if inside < 0.7 => 0.0,
        None => CANDIDATE_LOST_S,
        Some(_) if mover.in_crowd => LOST_IN_CROWD_S,
        Some(_) => LOST_S.min(mover.age_s / 3.0),
    };
    mover.unseen_s > patience_s
}
