//! Shares each frame's cells out among the movers.

use super::divide;
use super::field::Field;
use super::geometry::{Rect, Xy, xy};
use super::mover::Mover;

/// How long a mover must seem to be two before it is.
const DIVIDING_S: f32 = 0.28;
/// What is left of a track's blob starts a mover if it has this share of the track's pixels.
const LEFTOVER_SHARE: f32 = 0.3;
/// Bounds the work in a picture that is all noise. The largest blobs come first.
const MAX_MOVERS: usize = 200;

struct Blob {
    cells: Vec<usize>,
    rect: Rect,
    pixels: f32,
}

impl Blob {
    fn new(field: &Field, cells: Vec<usize>) -> Option<Self> {
        Some(Self {
            rect: field.bounds(&cells)?,
            pixels: field.total(&cells),
            cells,
        })
    }

    /// The largest first.
    fn all(field: &Field, cells: &[usize]) -> Vec<Self> {
        let groups = field.blobs(cells).into_iter();
        let mut blobs: Vec<_> = groups.filter_map(|cells| Self::new(field, cells)).collect();
        blobs.sort_by(|a, b| b.pixels.total_cmp(&a.pixels));
        blobs
    }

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

    /// Whether the blob fills a good part of the mover's box, or lies mostly in or by it.
    fn suits(&self, field: &Field, mover: &Mover) -> bool {
        let size = mover.rect.size();
        let near = mover.rect.grown(xy(0.1 * size.x, 0.25 * size.y));
        self.pixels_in(field, mover.rect) >= 0.25 * mover.pixels
            || self.pixels_in(field, near) >= 0.5 * self.pixels
    }
}

#[derive(Default)]
pub(super) struct Tracker {
    /// The oldest first.
    pub movers: Vec<Mover>,
}

impl Tracker {
    pub fn predict(&mut self, step_s: f32, is_frozen: bool) {
        for mover in &mut self.movers {
            if is_frozen && mover.unseen_s == 0.0 {
                mover.velocity = Xy::default();
            }
            mover.predict(step_s);
        }
    }

    /// Follows the movers into a frame in which the cells `active` show something.
    pub fn follow(&mut self, field: &Field, active: &[usize], least_pixels: f32) {
        let mut blobs = Blob::all(field, active);
        self.locate_crowds(field, &blobs);
        let mut leftovers = Vec::new();
        blobs.retain(|blob| !self.share_out(field, blob, &mut leftovers));
        blobs.retain(|blob| !self.give_to_lost(field, blob));
        self.movers.iter_mut().for_each(|mover| mover.update(field));
        self.movers.retain(|mover| !mover.is_lost(field));
        self.join(field);
        self.divide(field);
        blobs.extend(leftovers);
        self.begin(field, blobs, least_pixels);
        self.recover();
    }

    /// The movers that a blob suits. One that has shown nothing yet yields to any other.
    fn claimants(&self, field: &Field, blob: &Blob) -> Vec<usize> {
        let suited = (0..self.movers.len()).filter(|&index| blob.suits(field, &self.movers[index]));
        let mut suited: Vec<_> = suited.collect();
        let pixels = |index: usize| self.movers[index].pixels;
        let largest = suited
            .iter()
            .map(|&index| pixels(index))
            .fold(0.0, f32::max);
        suited.retain(|&index| self.movers[index].id.is_some() || pixels(index) >= 0.3 * largest);
        suited
    }

    /// Finds each mover that shares a blob by its look. The lowest in the picture is the nearest.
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
                covered[cell] = covered[cell].max((1.5 * mover.affinity(field, cell)).min(1.0));
            }
        }
    }

    /// Gives each cell of a blob to the claimant that it suits best. False if there is none.
    fn share_out(&mut self, field: &Field, blob: &Blob, leftovers: &mut Vec<Blob>) -> bool {
        let claimants = self.claimants(field, blob);
        let pixels = claimants.iter().map(|&index| self.movers[index].pixels);
        let Some(least_pixels) = pixels.reduce(f32::min) else {
            return false;
        };
        if claimants.len() > 1 {
            for &index in &claimants {
                self.movers[index].in_crowd |= blob.pixels > 0.3 * self.movers[index].pixels;
            }
        }
        let mut left = Vec::new();
        for &cell in &blob.cells {
            let takers = claimants
                .iter()
                .filter(|&&index| self.movers[index].may_take(field, cell));
            let affinity = |index: usize| self.movers[index].affinity(field, cell);
            match takers.max_by(|&&a, &&b| affinity(a).total_cmp(&affinity(b))) {
                Some(&index) => self.movers[index].cells.push(cell),
                None => left.push(cell),
            }
        }
        if field.total(&left) >= LEFTOVER_SHARE * least_pixels {
            let large = |blob: &Blob| blob.pixels >= LEFTOVER_SHARE * least_pixels;
            leftovers.extend(Blob::all(field, &left).into_iter().filter(large));
        }
        true
    }

    /// A mover that found nothing where it was expected takes a blob of its size nearby.
    fn give_to_lost(&mut self, field: &Field, blob: &Blob) -> bool {
        let distance = |mover: &Mover| {
            let alike = (0.4..2.5).contains(&(blob.pixels / mover.pixels));
            // After one sighting its speed is not known.
            let first_step_s = if mover.age_s <= mover.unseen_s {
                mover.unseen_s
            } else {
                0.0
            };
            let reach = mover.rect.size().side() * (0.6 + mover.unseen_s + 2.0 * first_step_s);
            let distance = (blob.rect.centre() - mover.rect.centre()).length() / reach;
            let lost = || field.total(&mover.cells) < 0.15 * mover.pixels;
            (alike && distance < 1.0 && lost()).then_some(distance)
        };
        if !field.is_changing(&blob.cells) {
            return false;
        }
        let near = self
            .movers
            .iter_mut()
            .filter_map(|mover| Some((distance(mover)?, mover)));
        let nearest = near.min_by(|a, b| a.0.total_cmp(&b.0));
        nearest
            .map(|(_, mover)| mover.cells.extend(&blob.cells))
            .is_some()
    }

    /// A track that is hidden becomes a mover of its size that has appeared nearby since.
    fn recover(&mut self) {
        for index in (0..self.movers.len()).rev() {
            let found = &self.movers[index];
            if found.id.is_some() || found.unseen_s > 0.0 {
                continue;
            }
            let hidden = self.movers.iter().enumerate();
            let hidden =
                hidden.filter_map(|(at, track)| Some((track.distance_to_successor(found)?, at)));
            if let Some((_, at)) = hidden.min_by(|a, b| a.0.total_cmp(&b.0)) {
                let found = self.movers.remove(index);
                self.movers[at - usize::from(at > index)].resume(found);
            }
        }
    }

    /// Makes one of two movers that have long seemed parts of one body.
    fn join(&mut self, field: &Field) {
        let mut index = 0;
        while let Some(part) = self.movers.get(index) {
            let rank = |index: usize| (self.movers[index].id.is_some(), std::cmp::Reverse(index));
            let whole = (0..self.movers.len()).find(|&other| {
                rank(other) > rank(index) && part.seems_part_of(field, &self.movers[other])
            });
            let part = &mut self.movers[index];
            part.joined_s = if whole.is_some() {
                part.joined_s + field.step_s
            } else {
                0.0
            };
            match whole {
                Some(whole) if part.joined_s > part.independence_s() => {
                    let part = self.movers.remove(index);
                    self.movers[whole - usize::from(whole > index)].absorb(part);
                }
                _ => index += 1,
            }
        }
    }

    fn divide(&mut self, field: &Field) {
        let mut parted = Vec::new();
        for mover in &mut self.movers {
            let Some((first, second)) = divide::parts(field, &mover.cells) else {
                mover.divided_s = (mover.divided_s - field.step_s).max(0.0);
                continue;
            };
            mover.divided_s += field.step_s;
            // A body that is hard to see shows in patches.
            let is_patchy = field.total(&mover.cells) < 0.35 * mover.rect.area();
            let is_doubtful = mover.id.is_some() && (is_patchy || mover.in_sway);
            if mover.divided_s < DIVIDING_S * if is_doubtful { 3.0 } else { 1.0 } {
                continue;
            }
            let Some((mut heir, mut other)) =
                mover.part(field, first).zip(mover.part(field, second))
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
            (heir.id, heir.origin) = (mover.id, mover.origin);
            if heir.id.is_some() {
                heir.journey = mover.journey.clone();
            }
            other.journey.was_hidden = heir.could_hide(&other);
            *mover = heir;
            parted.push(other);
        }
        self.movers.extend(parted);
    }

    /// Makes movers of the blobs that nobody took. Pieces above one another are one.
    fn begin(&mut self, field: &Field, blobs: Vec<Blob>, least_pixels: f32) {
        let mut wholes: Vec<Blob> = Vec::new();
        let changing = blobs
            .into_iter()
            .filter(|blob| field.is_changing(&blob.cells));
        for blob in changing.take(MAX_MOVERS) {
            let belongs = |whole: &&mut Blob| {
                let gap = whole.rect.gap(blob.rect);
                gap.x < 0.0
                    && gap.y < 0.4 * whole.rect.size().least()
                    && blob.pixels > 0.1 * whole.pixels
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
        let new = large.filter_map(|blob| Mover::new(field, blob.cells));
        for mut mover in new.take(room) {
            mover.journey.was_hidden = self.movers.iter().any(|track| track.could_hide(&mover));
            self.movers.push(mover);
        }
    }
}
