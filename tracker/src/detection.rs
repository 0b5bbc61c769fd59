//! What one frame shows of one object.

use glam::Vec2;

use crate::Rect;
use crate::appearance::Appearance;
use crate::outline;
use crate::patch::{Patch, brightness, flow, is_moving};
use crate::scene::Scene;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    /// Foreground that no track was expected on.
    Free,
    /// Foreground under the track of this index, which touches those of `neighbours`.
    Claimed {
        track: usize,
        neighbours: Vec<usize>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Detection {
    pub rect: Rect,
    /// From 0 to 1: a detector's confidence, or how much of the expected object shows.
    pub score: f32,
    /// The median flow, in pixels a second.
    pub flow: Vec2,
    /// The share by which the flow makes it grow in a second.
    pub expansion: f32,
    pub colours: Appearance,
    pub origin: Origin,
    pub patches: Vec<Patch>,
    pub surface: Surface,
    /// The share of its cells that have just changed.
    pub changing: f32,
    /// Whether that is enough for something that moves.
    pub is_moving: bool,
    /// Whether it is one of several under one track.
    pub is_split: bool,
    /// Whether the background under most of it can be believed.
    pub is_proven: bool,
}

/// What an object's pixels are like.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Surface {
    pub pixels: f32,
    /// The share of the box that they fill.
    pub fill: f32,
    /// Those of them that no light explains, and those through which the background shows.
    pub novel: f32,
    pub showing: f32,
    /// Grey levels above the background.
    pub brightness: f32,
}

impl Detection {
    /// Of the body that `patches` show.
    pub fn of_foreground(scene: &Scene, patches: Vec<Patch>, origin: Origin) -> Option<Self> {
        Some(Self::new(
            scene,
            outline::body(scene, &patches)?,
            patches,
            origin,
        ))
    }

    pub fn new(scene: &Scene, rect: Rect, patches: Vec<Patch>, origin: Origin) -> Self {
        let flow = flow(scene, &patches).unwrap_or_default();
        let (mut surface, mut changing) = (Surface::default(), 0.0);
        let (mut outwards, mut spread) = (0.0, 1.0);
        for patch in &patches {
            let (cell, offset) = (&scene.cells[patch.cell], patch.centre - rect.centre());
            surface.pixels += patch.pixels;
            // No light explains what shows by its colour alone.
            surface.novel += f32::from(cell.novel) + (patch.mask & !cell.mask).count_ones() as f32;
            surface.showing += f32::from(cell.showing);
            changing += f32::from(scene.still_s[patch.cell] == 0.0);
            outwards += offset.dot(patch.velocity - flow);
            spread += offset.dot(offset);
        }
        surface.fill = (surface.pixels / rect.area().max(1.0)).min(1.0);
        surface.brightness = brightness(scene, &patches);
        Self {
            rect,
            score: 1.0,
            is_split: false,
            is_proven: true,
            flow,
            expansion: outwards / spread,
            colours: Appearance::of(&patches, rect),
            origin,
            surface,
            changing: changing / patches.len().max(1) as f32,
            is_moving: is_moving(scene, &patches),
            patches,
        }
    }

    /// The index of the track under which it was found.
    pub fn claimant(&self) -> Option<usize> {
        match self.origin {
            Origin::Claimed { track, .. } => Some(track),
            _ => None,
        }
    }

    /// The tracks that it touches.
    pub fn neighbours(&self) -> &[usize] {
        match &self.origin {
            Origin::Claimed { neighbours, .. } => neighbours,
            _ => &[],
        }
    }
}
