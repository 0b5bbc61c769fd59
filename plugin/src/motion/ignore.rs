//! The `ignore` property: polygons in fractions of the picture.

use std::str::FromStr;

use flowsentry_kernels::Size;
use flowsentry_kernels::motion::Cell;
use glam::Vec2;

const MAX_CORNERS: usize = 16_384;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Polygons(pub Vec<Vec<Vec2>>);

impl FromStr for Polygons {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |fault: String| {
            format!(
                "ignore: {fault}. Write polygons as fractions of the picture, like \"0,0 0.3,0 0.3,0.1; 0.5,0.5 1,0.5 1,1\""
            )
        };
        if text.matches(',').count() > MAX_CORNERS {
            return Err(refuse(format!("there are over {MAX_CORNERS} corners")));
        }
        let polygons = text.split(';').filter(|part| !part.trim().is_empty());
        let polygons = polygons.map(polygon).collect::<Result<_, _>>();
        polygons.map(Self).map_err(refuse)
    }
}

fn polygon(text: &str) -> Result<Vec<Vec2>, String> {
    let joined = text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
    let corner = |corner: &str| {
        let fraction = |text: &str| text.parse().ok().filter(|at| (0.0..=1.0).contains(at));
        let point = corner
            .split_once(',')
            .and_then(|(x, y)| fraction(x).zip(fraction(y)));
        let (x, y) =
            point.ok_or_else(|| format!("\"{corner}\" is not x,y with both from 0 to 1"))?;
        Ok(Vec2::new(x, y))
    };
    let corners = joined
        .split_whitespace()
        .map(corner)
        .collect::<Result<Vec<_>, String>>()?;
    if corners.len() < 3 {
        return Err(format!("\"{joined}\" has fewer than three corners"));
    }
    Ok(corners)
}

impl Polygons {
    /// For each cell of `picture`, whether its centre lies in a polygon.
    pub fn cover(&self, picture: Size) -> Vec<bool> {
        let grid = picture.cells(Cell::SIDE, Cell::SIDE);
        // The centre of a cell that juts out of the picture is brought back in.
        let centre = |cell: usize, side: usize| {
            ((cell as f32 + 0.5) * Cell::SIDE as f32).min(side as f32 - 0.5) / side as f32
        };
        let mut covered = vec![false; grid.area()];
        for (row, covered) in covered.chunks_mut(grid.width).enumerate() {
            for corners in &self.0 {
                let crossings = crossings(corners, centre(row, picture.height));
                for (column, covered) in covered.iter_mut().enumerate() {
                    let x = centre(column, picture.width);
                    *covered |= crossings.partition_point(|&at| at < x) % 2 == 1;
                }
            }
        }
        covered
    }
}

/// Where the outline crosses the row at `y`, from left to right.
fn crossings(corners: &[Vec2], y: f32) -> Vec<f32> {
    let edges = corners.iter().zip(corners.iter().cycle().skip(1));
    let mut crossings: Vec<_> = edges
        .filter(|(from, to)| (from.y > y) != (to.y > y))
        .map(|(from, to)| from.x + (to.x - from.x) * (y - from.y) / (to.y - from.y))
        .collect();
    crossings.sort_by(f32::total_cmp);
    crossings
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn spacing_does_not_matter() {
        let clean = "0,0 0.3,0 0.3,0.1".parse::<Polygons>().unwrap();
        assert_eq!(" 0, 0\t0.3 ,0\r\n.3 , 0.10 ; ".parse(), Ok(clean));
        assert_eq!("".parse(), Ok(Polygons::default()));
    }

    #[test]
    fn faults_are_named() {
        for (text, fault) in [
            ("0,0 1,1", "fewer than three"),
            ("0,0 640,0 640,480", "\"640,0\" is not"),
            ("0,0 nan,0 1,1", "\"nan,0\" is not"),
            ("0 0 1 0 1 1", "\"0\" is not"),
            (&"0,0 ".repeat(MAX_CORNERS + 1), "over 16384 corners"),
        ] {
            let message = text.parse::<Polygons>().unwrap_err();
            assert!(message.contains(fault), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_triangle_covers_its_area(corners in prop::array::uniform6(0.0f32..=1.0)) {
            let [ax, ay, bx, by, cx, cy] = corners;
            let polygons: Polygons = format!("{ax},{ay} {bx},{by} {cx},{cy}").parse().unwrap();
            let covered = polygons.cover(Size::new(400, 300));
            let share = covered.iter().filter(|&&inside| inside).count() as f32 / covered.len() as f32;
            let area = ((bx - ax) * (cy - ay) - (cx - ax) * (by - ay)).abs() / 2.0;
            prop_assert!((share - area).abs() < 0.015);
        }

        #[test]
        fn the_whole_picture_is_covered_at_any_size(width in 16usize..99, height in 16usize..99) {
            let polygons: Polygons = "0,0 1,0 1,1 0,1".parse().unwrap();
            prop_assert!(!polygons.cover(Size::new(width, height)).contains(&false));
        }
    }
}
