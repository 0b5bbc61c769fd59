//! Notices when most of the picture changes at once: a lamp, or the switch to night mode.

use crate::scene::Scene;

#[derive(Default)]
pub(crate) struct Relighting {
    /// The share of the cells that differed in the frame before.
    share: f32,
    /// For how long one change has followed another.
    lasted_s: f32,
    /// Seconds since the background was last made anew.
    pub since_s: f32,
}

impl Relighting {
    /// Whether the whole background is to be replaced. Neither `tracked` nor ignored cells count.
    pub fn check(&mut self, scene: &Scene, differing: &[usize], tracked: &[bool]) -> bool {
        let settings = scene.settings;
        let changed = differing
            .iter()
            .filter(|&&cell| !tracked[cell] && !settings.ignores(cell));
        let watched = scene
            .grid
            .len()
            .saturating_sub(settings.ignored.iter().filter(|&&is| is).count());
        // An object may fill the little that a mask leaves free.
        let least = scene.params.relight_least_view * scene.grid.len() as f32;
        let share = changed.count() as f32 / least.max(watched as f32);
        let is_relit = share > self.share + scene.params.relight_share
            && self.lasted_s < scene.params.longest_relight_s;
        *self = match is_relit {
            true => Self {
                share: 0.0,
                lasted_s: self.lasted_s + scene.step_s,
                since_s: 0.0,
            },
            false => Self {
                share,
                lasted_s: 0.0,
                since_s: self.since_s + scene.step_s,
            },
        };
        is_relit
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rect;
    use crate::testing::Sketch;

    #[test]
    fn what_changes_under_a_mask_does_not_reset_the_background() {
        let mut sketch = Sketch::new().body(Rect::new(0.0, 0.0, 320.0, 140.0), 250, [0.0; 2]);
        let (differing, tracked) = (sketch.differing(), vec![false; sketch.grid.len()]);
        assert!(Relighting::default().check(&sketch.scene(), &differing, &tracked));
        sketch.settings.ignored = (0..sketch.grid.len())
            .map(|cell| cell < differing.len())
            .collect();
        assert!(!Relighting::default().check(&sketch.scene(), &differing, &tracked));
    }
}
