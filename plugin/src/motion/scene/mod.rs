//! Decides what the cells of each frame show. Plain Rust with time passed in: the same summaries
//! give the same tracks.

mod backdrop;
mod divide;
mod field;
mod geometry;
mod journey;
mod look;
mod mover;
mod outline;
mod places;
mod sift;
mod tamper;
mod tracker;

use flowsentry_kernels::Size;
use flowsentry_kernels::motion::{Cell, Order, Rates};

use backdrop::Backdrop;
use field::Field;
pub(super) use field::median;
use geometry::settling;
pub(super) use geometry::{Rect, Xy, xy};
use journey::{Demands, Surroundings};
use mover::Mover;
use places::{CALM, Places, Stillness};
pub(super) use tamper::Tamper;
use tamper::View;
use tracker::Tracker;

use crate::meta::candidates::Reason;

/// A cell shows something when this many of its pixels differ from the background.
const ACTIVE_PIXELS: f32 = 3.0;
/// When this share of the cells turns active at once, the light has changed, or the view.
const UPHEAVAL: f32 = 0.35;
/// What goes on for longer is noise, which the background must get to learn.
const LONGEST_UPHEAVAL_S: f32 = 1.5;
/// Seconds in which the background follows the scene.
const BACKGROUND_S: f32 = 6.0;
const DEVIATION_S: f32 = 6.0;
/// The same while nothing at all changes, so that a disturbance does not leave the scene blind.
const SETTLING_S: f32 = 1.0;

/// A track ends after resting for this long; sooner if it had come only a short way.
const PARKED_S: f32 = 75.0;
/// How long a mover without a track is kept out of the background.
const BENEFIT_OF_DOUBT_S: f32 = 5.0;

/// What has been still for this long, and is no track, joins the background.
const ABANDONED_S: f32 = 1.2;

/// What the user has set.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    /// Scales the way that earns a track; 1 is usual.
    pub caution: f32,
    /// The least box, as a share of the picture's area.
    pub min_size: f32,
    /// For each cell, whether it is ignored.
    pub ignored: &'a [bool],
}

/// A mover that has travelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Traveller {
    pub id: u32,
    pub rect: Rect,
    pub velocity: Xy,
    /// Where it set out on the way that earned its track.
    pub origin: Rect,
    pub age_s: f32,
}

/// What one frame shows.
#[derive(Clone, Debug, Default)]
pub(super) struct Findings {
    /// In the order of their ids.
    pub travellers: Vec<Traveller>,
    pub rejected: Vec<(Rect, Reason)>,
    pub tamper: Option<Tamper>,
}

pub(super) struct Scene {
    picture: Size,
    tracker: Tracker,
    places: Places,
    backdrop: Backdrop,
    stillness: Stillness,
    view: View,
    orders: Vec<Order>,
    last_id: u32,
    watched_s: f32,
    /// Seconds since the background was last made anew.
    learned_s: f32,
    /// The share of the cells that was active of late.
    active_share: f32,
    /// For how long one upheaval has followed another.
    upheaval_s: f32,
    /// Whether no cell changed in the latest frame.
    is_frozen: bool,
}

impl Scene {
    /// Ids go on from `last_id`.
    pub fn new(picture: Size, last_id: u32) -> Self {
        let cells = picture.cells(Cell::SIDE, Cell::SIDE).area();
        Self {
            picture,
            tracker: Tracker::default(),
            places: Places::new(cells),
            backdrop: Backdrop::new(cells),
            stillness: Stillness::new(cells),
            view: View::default(),
            orders: vec![Order::Learn; cells],
            last_id,
            watched_s: 0.0,
            learned_s: 0.0,
            active_share: 0.0,
            upheaval_s: 0.0,
            is_frozen: false,
        }
    }

    pub fn last_id(&self) -> u32 {
        self.last_id
    }

    /// Whether nothing is being followed.
    pub fn is_empty(&self) -> bool {
        self.tracker.movers.is_empty()
    }

    /// What the background is to do with the frame that was watched last, `step_s` after another.
    pub fn lesson(&self, step_s: f32) -> (&[Order], Rates) {
        let rate = |time_s: f32| settling(step_s, time_s.min(self.learned_s + 0.3));
        let rates = Rates {
            mean: rate(BACKGROUND_S),
            deviation: rate(if self.is_frozen {
                SETTLING_S
            } else {
                DEVIATION_S
            }),
        };
        (&self.orders, rates)
    }

    /// Takes in a frame that came `step_s` after the one before, with the camera `shift` off.
    pub fn watch(&mut self, cells: &[Cell], shift: Xy, step_s: f32, rules: Rules) -> Findings {
        self.stillness.update(cells, step_s);
        let still_s = self.stillness.seconds.clone();
        let proven = self.backdrop.proven();
        let field = Field {
            proven: &proven,
            cells,
            still_s: &still_s,
            grid: self.picture.cells(Cell::SIDE, Cell::SIDE),
            picture: Rect {
                min: Xy::default(),
                max: xy(self.picture.width as f32, self.picture.height as f32),
            },
            step_s,
        };
        self.watched_s += step_s;
        self.learned_s += step_s;
        self.orders.fill(Order::Learn);
        self.is_frozen = !still_s.contains(&0.0);
        self.tracker.predict(step_s, self.is_frozen);
        let mut findings = Findings {
            tamper: self.view.check(&field, shift.length()),
            ..Findings::default()
        };

        let tracked = self.cells_under(&field, |mover| mover.id.is_some());
        let mut differing: Vec<_> = (0..cells.len())
            .filter(|&cell| field.pixels(cell) >= ACTIVE_PIXELS)
            .collect();
        let untracked = differing.iter().filter(|&&cell| !tracked[cell]).count();
        let share = untracked as f32 / cells.len() as f32;
        let upheaval = share > self.active_share + UPHEAVAL && self.upheaval_s < LONGEST_UPHEAVAL_S;
        self.upheaval_s = if upheaval {
            self.upheaval_s + step_s
        } else {
            0.0
        };
        self.active_share = if upheaval { 0.0 } else { share };
        let least_area = rules.min_size * field.picture.area();
        if upheaval {
            self.learned_s = 0.0;
            self.tracker.movers.retain(|mover| mover.id.is_some());
            self.orders.fill(Order::Replace);
        } else {
            let is_body =
                |mover: &Mover| mover.id.is_some() || mover.journey.bulk(field.unit()) > 1.0;
            self.places
                .learn(&field, &self.cells_under(&field, is_body), self.watched_s);
            self.clear_ghosts(&field, &tracked);
        }
        differing.retain(|&cell| self.orders[cell] != Order::Replace);
        let (active, lit) = sift::sift(
            &self.places,
            &field,
            differing,
            &tracked,
            rules,
            &mut findings,
        );
        self.brace_tracks(&field);
        self.tracker.follow(&field, &active, 0.15 * least_area);
        self.survey(&field, &lit);
        self.judge(&field, rules, &mut findings);
        for (cell, order) in self.orders.iter_mut().enumerate() {
            if *order == Order::Learn && cells[cell].mask != 0 && still_s[cell] >= ABANDONED_S {
                *order = Order::Replace;
            }
        }
        self.backdrop.learn(&field, &self.orders);
        findings
    }

    /// For each cell, whether a `wanted` mover is expected on or beside it.
    fn cells_under(&self, field: &Field, wanted: impl Fn(&Mover) -> bool) -> Vec<bool> {
        let mut under = vec![false; field.cells.len()];
        for mover in self.tracker.movers.iter().filter(|mover| wanted(mover)) {
            let near = mover.rect.grown(mover.rect.size() * 0.1);
            field.within(near).for_each(|cell| under[cell] = true);
        }
        under
    }

    /// A track among swaying things holds its course as it does in a crowd.
    fn brace_tracks(&mut self, field: &Field) {
        for mover in self
            .tracker
            .movers
            .iter_mut()
            .filter(|mover| mover.id.is_some())
        {
            let sways = field.within(mover.rect).map(|cell| self.places.sway(cell));
            let (sum, cells) =
                sways.fold((0.0, 0.0), |(sum, cells), sway| (sum + sway, cells + 1.0));
            mover.in_sway = sum > 2.0 * CALM * field.unit() * cells;
        }
    }

    fn clear_ghosts(&mut self, field: &Field, tracked: &[bool]) {
        let benefit = |cell: usize| {
            if tracked[cell] && field.proven[cell] {
                2.0
            } else {
                1.1
            }
        };
        for cell in self.backdrop.ghosts(field, benefit) {
            self.orders[cell] = Order::Replace;
        }
    }

    /// Tells each mover without a track what goes on around it.
    fn survey(&mut self, field: &Field, lit: &[bool]) {
        let mut owners = vec![None; field.cells.len()];
        for (index, mover) in self.tracker.movers.iter().enumerate() {
            mover
                .cells
                .iter()
                .for_each(|&cell| owners[cell] = Some((index, mover.id.is_some())));
        }
        for (index, mover) in self
            .tracker
            .movers
            .iter_mut()
            .enumerate()
            .filter(|(_, mover)| mover.id.is_none())
        {
            let margin = 0.04 * field.unit();
            let (mut cells, mut around, mut sway, mut clutter) = (0.0, 1.0, 0.0, 0.0);
            for cell in field.within(mover.rect.grown(xy(margin, margin))) {
                cells += 1.0;
                sway += self.places.sway(cell);
                if owners[cell].is_none_or(|(owner, tracked)| owner != index && !tracked) {
                    around += 1.0;
                    clutter +=
                        f32::from(field.pixels(cell) >= ACTIVE_PIXELS && field.still_s[cell] < 0.3);
                }
            }
            let by_light = |cell: &&usize| field.around(**cell).any(|cell| lit[cell]);
            let rim = mover.cells.iter().filter(by_light).count() as f32;
            mover.journey.note(
                field,
                Surroundings {
                    sway: sway / f32::max(cells, 1.0),
                    clutter: clutter / around,
                    light: rim / mover.cells.len().max(1) as f32,
                },
            );
        }
    }

    /// Starts and ends tracks, and keeps what may be a mover out of the background.
    fn judge(&mut self, field: &Field, rules: Rules, findings: &mut Findings) {
        let mut movers = std::mem::take(&mut self.tracker.movers);
        let tracks = movers.iter().filter(|mover| mover.id.is_some());
        let mut tracks: Vec<_> = tracks.map(|track| track.rect).collect();
        movers.retain_mut(|mover| {
            let demands = Demands {
                least_area: rules.min_size * field.picture.area(),
                caution: rules.caution,
            };
            let objection = match mover.id {
                Some(_) => None,
                None if self.view.is_lost() || mover.unseen_s > 0.0 || mover.joined_s > 0.0 => {
                    Some(Reason::New)
                }
                None if tracks.iter().any(|track| mover.is_piece_of(*track)) => Some(Reason::New),
                None => mover.journey.objection(field, mover.age_s, &demands),
            };
            if objection.is_none() && mover.id.is_none() {
                self.last_id = self.last_id.checked_add(1).unwrap_or(1);
                mover.id = Some(self.last_id);
                tracks.push(mover.rect);
                mover.origin = mover.journey.origin();
            }
            let order = order_for(field, mover, objection);
            let cells = field.within(mover.rect.grown(mover.rect.size() * 0.1));
            for cell in cells {
                if self.orders[cell] == Order::Learn
                    && (order != Order::Replace || field.still_s[cell] > 0.0)
                {
                    self.orders[cell] = order;
                }
            }
            let rect = mover.rect.intersection(field.picture);
            match (mover.id, objection) {
                _ if order == Order::Replace => return false,
                (Some(id), _) => findings.travellers.push(Traveller {
                    id,
                    rect,
                    velocity: mover.velocity,
                    origin: mover.origin,
                    age_s: mover.age_s,
                }),
                (_, Some(reason)) if mover.unseen_s == 0.0 => {
                    findings.rejected.push((rect, reason))
                }
                _ => (),
            }
            true
        });
        self.tracker.movers = movers;
        findings.travellers.sort_by_key(|traveller| traveller.id);
    }
}

fn order_for(field: &Field, mover: &Mover, objection: Option<Reason>) -> Order {
    let journey = &mover.journey;
    match objection {
        None => {
            let earned = journey.reach / (mover.rect.size().side() + 0.02 * field.unit());
            let patience_s = (PARKED_S * earned * earned).clamp(BENEFIT_OF_DOUBT_S, PARKED_S);
            if journey.resting_s > patience_s
                || journey.has_dissolved()
                || journey.frozen_s > ABANDONED_S && (journey.is_light() || journey.is_remnant())
            {
                Order::Replace
            } else {
                Order::Hold
            }
        }
        Some(_) if journey.frozen_s > 1.5 => Order::Replace,
        Some(Reason::New | Reason::Still | Reason::Swaying)
            if journey.is_solid() && journey.resting_s < BENEFIT_OF_DOUBT_S =>
        {
            Order::Hold
        }
        Some(_) => Order::Learn,
    }
}
