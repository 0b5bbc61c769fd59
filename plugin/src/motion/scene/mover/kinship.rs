//! What two movers are to each other: parts of one body, peers, or one and the same.

use super::Mover;
use crate::motion::scene::divide;
use crate::motion::scene::field::Field;
use crate::motion::scene::geometry::{Rect, Xy};

impl Mover {
    /// A mover of some of this one's cells, without a track.
    pub fn part(&self, field: &Field, cells: Vec<usize>) -> Option<Self> {
        let mut part = Self::new(field, cells)?;
        part.age_s = self.age_s;
        part.velocity = self
            .velocity
            .towards(part.velocity, 0.5 + 0.5 * field.flow_trust(part.rect));
        let along = part.velocity.dot(self.velocity) / self.velocity.dot(self.velocity).max(1.0);
        part.journey.inherit(
            &self.journey,
            along > 0.3
                && (part.pixels > 0.4 * self.pixels || part.is_solid_peer(self))
                && field.is_changing(&part.cells),
        );
        if self.id.is_some() {
            part.journey.look_back_s = 0.0;
        }
        Some(part)
    }

    pub fn absorb(&mut self, part: Self) {
        if part.unseen_s == 0.0 {
            self.rect = self.rect.union(part.rect);
            self.pixels += part.pixels;
        }
        self.cells.extend(part.cells);
    }

    /// Whether it lies on a track's box, or above or below it, and is too small to be its peer; or
    /// the two are too slim to be two.
    pub fn is_piece_of(&self, track: Rect) -> bool {
        let (size, gap) = (self.rect.size(), self.rect.gap(track));
        let both = self.rect.union(track).size();
        let is_stacked = -gap.x > 0.5 * size.x && gap.y < 0.8 * track.size().y;
        is_stacked && size.y < 0.6 * track.size().y || gap.y < 0.0 && both.x < 0.45 * both.y
    }

    fn is_as_tall_as(&self, other: &Self) -> bool {
        (0.6..1.6).contains(&(self.rect.size().y / other.rect.size().y))
    }

    fn is_solid_peer(&self, other: &Self) -> bool {
        self.journey.is_solid() && self.is_as_tall_as(other)
    }

    /// Whether this is a track from behind which `other` may just have come.
    pub fn could_hide(&self, other: &Self) -> bool {
        let gap = self.rect.gap(other.rect);
        self.id.is_some()
            && gap.x.max(gap.y) < 0.5 * self.rect.size().least()
            && other.is_solid_peer(self)
    }

    /// If this is a hidden track and `found` may be its body, how far that is, up to 1.
    pub fn distance_to_successor(&self, found: &Self) -> Option<f32> {
        let size = self.rect.size();
        let alike =
            (0.15..2.5).contains(&(found.pixels / self.pixels)) && found.is_as_tall_as(self);
        // It may have gone on, or have stopped where it was hidden.
        let last_seen = self.rect.moved(self.velocity * -self.unseen_s);
        let gap = self
            .rect
            .union(last_seen)
            .gap(Rect::around(found.rect.centre(), Xy::default()));
        let distance = gap.length() / (size.side() * 0.6);
        let hidden = self.id.is_some() && self.unseen_s > 0.0;
        (hidden && alike && distance < 1.0 && found.age_s < self.unseen_s + 1.0).then_some(distance)
    }

    /// Goes on as `found`, which is this one after it was hidden.
    pub fn resume(&mut self, found: Self) {
        let size = self.rect.size().towards(found.rect.size(), 0.5);
        self.rect = Rect::around(found.rect.centre(), size);
        self.velocity = self.velocity.towards(found.velocity, 0.5);
        (self.cells, self.unseen_s) = (found.cells, 0.0);
    }

    /// Whether the two touch, move alike, and have the shape of one body.
    pub fn seems_part_of(&self, field: &Field, other: &Self) -> bool {
        let gap = self.rect.gap(other.rect);
        let smaller = self.rect.size().zip(other.rect.size(), f32::min);
        let both = self.rect.union(other.rect).size();
        let stacked = -gap.x > 0.5 * smaller.x && gap.y < 0.4 * both.side();
        let slivers = gap.y < 0.0 && both.x < 0.4 * both.y;
        if !stacked && !slivers && gap.x.max(gap.y) > 0.25 * smaller.least() {
            return false;
        }
        let speed = self.velocity.length().max(other.velocity.length());
        let alike = (self.velocity - other.velocity).length() < 0.4 * speed + 0.3 * smaller.side();
        let heights = smaller.y / self.rect.size().y.max(other.rect.size().y);
        let upright =
            |mover: &Self| (1.8..5.5).contains(&(mover.rect.size().y / mover.rect.size().x));
        // Two walkers, one partly behind the other, look like one but are two.
        let peers = upright(self) && upright(other) && heights > 0.7 && -gap.y > 0.5 * smaller.y;
        let is_slim = self.id.is_none() && both.x < 0.5 * both.y;
        let distinct = peers && !is_slim && (self.id.is_some() || -gap.x < 0.5 * smaller.x);
        // A piece's own velocity means little.
        let adjoins = gap.x.max(gap.y) <= 1.0 && self.unseen_s.max(other.unseen_s) == 0.0;
        (alike || is_slim && adjoins)
            && !distinct
            && divide::parts(field, &[&self.cells[..], &other.cells].concat()).is_none()
    }

    /// For how long it stays a mover of its own while it seems part of another.
    pub fn independence_s(&self) -> f32 {
        if self.id.is_some() {
            (self.age_s / 3.0).min(2.25)
        } else {
            0.15
        }
    }
}
