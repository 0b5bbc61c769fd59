//! TV-L1 on two levels in plain loops, with the constants of `quality=accurate`.

pub struct Parameters {
    pub tau: f32,
    pub data_weight: f32,
    pub theta: f32,
    pub warps: usize,
    pub iterations: usize,
}

/// What differs between the levels.
struct Tuning {
    strong_curvature: f32,
    edge_grey: f32,
    axis_radius: i32,
    unlike_grey: f32,
    gradient_weight: f32,
    weakest_link: f32,
}

const FINE: Tuning = Tuning {
    gradient_weight: 2.85,
    strong_curvature: 1.8,
    edge_grey: 13.0,
    weakest_link: 0.67,
    axis_radius: 6,
    unlike_grey: 8.5,
};
const COARSE: Tuning = Tuning {
    gradient_weight: 2.5,
    strong_curvature: 2.6,
    edge_grey: 4.8,
    weakest_link: 0.3,
    axis_radius: 2,
    ..FINE
};
const BRIGHTNESS_WEIGHT: f32 = 0.05;
const COVERING_PX: f32 = 0.65;
const UNMATCHED_GREY: f32 = 4.5;
const AXES: [(i32, i32); 2] = [(1, 0), (0, 1)];

#[derive(Clone)]
pub struct Plane {
    width: i32,
    height: i32,
    pub values: Vec<f32>,
}

impl Plane {
    pub fn new(width: usize, pixels: &[u8]) -> Self {
        let values = pixels.iter().map(|&grey| f32::from(grey)).collect();
        Self {
            width: width as i32,
            height: (pixels.len() / width) as i32,
            values,
        }
    }

    fn from_fn(width: i32, height: i32, value: impl Fn(i32, i32) -> f32) -> Self {
        let values = (0..width * height)
            .map(|at| value(at % width, at / width))
            .collect();
        Self {
            width,
            height,
            values,
        }
    }

    fn like(&self, value: impl Fn(i32, i32) -> f32) -> Self {
        Self::from_fn(self.width, self.height, value)
    }

    fn at(&self, x: i32, y: i32) -> f32 {
        self.values
            [(y.clamp(0, self.height - 1) * self.width + x.clamp(0, self.width - 1)) as usize]
    }

    fn sample(&self, x: f32, y: f32) -> f32 {
        let (left, top) = (x.floor() as i32, y.floor() as i32);
        let (across, down) = (x - x.floor(), y - y.floor());
        let row = |y| self.at(left, y) * (1.0 - across) + self.at(left + 1, y) * across;
        row(top) * (1.0 - down) + row(top + 1) * down
    }

    fn cubic(&self, x: f32, y: f32) -> f32 {
        let keys = |distance: f32| match (distance.abs(), -0.68) {
            (d, a) if d < 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            (d, a) => a * (((d - 5.0) * d + 8.0) * d - 4.0),
        };
        let x = x.clamp(0.0, self.width as f32 - 1.0);
        let y = y.clamp(0.0, self.height as f32 - 1.0);
        let tap = |at: i32| {
            let (column, row) = (x as i32 + at % 4 - 1, y as i32 + at / 4 - 1);
            keys(column as f32 - x) * keys(row as f32 - y) * self.at(column, row)
        };
        (0..16).map(tap).sum()
    }

    fn halved(&self) -> Self {
        const TAPS: [f32; 6] = [1.0, 5.0, 10.0, 10.0, 5.0, 1.0];
        Self::from_fn((self.width + 1) / 2, (self.height + 1) / 2, |x, y| {
            let tap = |at: usize| {
                let grey = self.at(2 * x + at as i32 % 6 - 2, 2 * y + at as i32 / 6 - 2);
                TAPS[at % 6] * TAPS[at / 6] * grey
            };
            (0..36).map(tap).sum::<f32>() / 1024.0
        })
    }

    fn slope(&self, (dx, dy): (i32, i32)) -> Self {
        self.like(|x, y| (self.at(x + dx, y + dy) - self.at(x - dx, y - dy)) / 2.0)
    }

    fn curvature(&self, x: i32, y: i32, (dx, dy): (i32, i32)) -> f32 {
        let over = |step: i32| {
            let sides =
                self.at(x + step * dx, y + step * dy) + self.at(x - step * dx, y - step * dy);
            (sides - 2.0 * self.at(x, y)) / (step * step) as f32
        };
        match x - 2 * dx >= 0 && x + 2 * dx < self.width {
            true => (over(1) + over(2)) / 2.0,
            false => over(1),
        }
    }
}

fn falloff(value: f32) -> f32 {
    1.0 / (1.0 + value * value)
}

pub fn tvl1(first: &Plane, second: &Plane, parameters: &Parameters) -> [Plane; 2] {
    let (coarse_first, coarse_second) = (first.halved(), second.halved());
    let rest = [(); 2].map(|()| coarse_first.like(|_, _| 0.0));
    let coarse = solve(&coarse_first, &coarse_second, rest, &COARSE, parameters);
    let half = |position: i32| position as f32 / 2.0 - 0.25;
    let start = coarse.map(|flow| first.like(|x, y| 2.0 * flow.sample(half(x), half(y))));
    solve(first, second, start, &FINE, parameters)
}

/// One term of a pixel's energy: `weight / 2 * (residual + slope . change)^2`.
struct Constraint {
    weight: f32,
    slope: [f32; 2],
    residual: f32,
}

/// Brightness, and the gradient along each axis, for every pixel.
fn constraints(
    first: &Plane,
    residual: &Plane,
    flow: &[Plane; 2],
    tuning: &Tuning,
    gain: f32,
) -> Vec<[Constraint; 3]> {
    let mean = first.like(|x, y| first.at(x, y) + residual.at(x, y) / 2.0);
    let [slopes, residuals] = [&mean, residual].map(|plane| AXES.map(|axis| plane.slope(axis)));
    let mixed = slopes[0].slope(AXES[1]);
    let spread = [0, 1].map(|axis| flow[axis].slope(AXES[axis]));
    let of_pixel = |at: i32| {
        let (x, y) = (at % first.width, at / first.width);
        let (to_x, to_y) = (x as f32 + flow[0].at(x, y), y as f32 + flow[1].at(x, y));
        let room = (to_x.min(first.width as f32 - 1.0 - to_x))
            .min(to_y.min(first.height as f32 - 1.0 - to_y));
        let covering = 2.0 * (spread[0].at(x, y) + spread[1].at(x, y)).min(0.0);
        let has_slopes = f32::from(x > 0 && x + 1 < first.width);
        let trust =
            gain * has_slopes * (room + 1.0).clamp(0.0, 1.0) * falloff(covering / COVERING_PX);

        let [xx, yy] = AXES.map(|axis| mean.curvature(x, y, axis));
        let rows = [[xx, mixed.at(x, y)], [mixed.at(x, y), yy]];
        let norms = rows.map(|[a, b]| falloff(a.hypot(b) / tuning.strong_curvature));
        let squares: f32 = (0..2)
            .map(|axis| norms[axis] * residuals[axis].at(x, y).powi(2))
            .sum();
        let gradient = |axis: usize| Constraint {
            weight: trust * tuning.gradient_weight * norms[axis] / squares.sqrt().hypot(0.13),
            slope: rows[axis],
            residual: residuals[axis].at(x, y),
        };
        let brightness = Constraint {
            weight: trust * BRIGHTNESS_WEIGHT / residual.at(x, y).hypot(0.2),
            slope: [0, 1].map(|axis| slopes[axis].at(x, y)),
            residual: residual.at(x, y),
        };
        [brightness, gradient(0), gradient(1)]
    };
    (0..first.width * first.height).map(of_pixel).collect()
}

/// The change of flow that has the least energy plus half its squared distance from `change`.
fn data_step(constraints: &[Constraint; 3], change: [f32; 2]) -> [f32; 2] {
    let sum = |term: &dyn Fn(&Constraint) -> f32| -> f32 {
        constraints.iter().map(|c| c.weight * term(c)).sum()
    };
    let [a, c] = [0, 1].map(|axis| 1.0 + sum(&|c| c.slope[axis].powi(2)));
    let b = sum(&|c| c.slope[0] * c.slope[1]);
    let [x, y] = [0, 1].map(|axis| change[axis] - sum(&|c| c.slope[axis] * c.residual));
    [c * x - b * y, a * y - b * x].map(|value| value / (a * c - b * b))
}

fn solve(
    first: &Plane,
    second: &Plane,
    mut flow: [Plane; 2],
    tuning: &Tuning,
    parameters: &Parameters,
) -> [Plane; 2] {
    let &Parameters { tau, theta, .. } = parameters;
    let links = AXES.map(|(dx, dy)| {
        first.like(|x, y| {
            let step = (first.at(x + dx, y + dy) - first.at(x, y)) / tuning.edge_grey;
            f32::from(x + dx < first.width && y + dy < first.height)
                * (tuning.weakest_link + (1.0 - tuning.weakest_link) * falloff(step))
        })
    });
    // For each component of the flow, across and down.
    let mut dual = [(); 2].map(|()| AXES.map(|_| first.like(|_, _| 0.0)));
    for _ in 0..parameters.warps {
        let around = flow.clone();
        let residual = first.like(|x, y| {
            second.cubic(x as f32 + flow[0].at(x, y), y as f32 + flow[1].at(x, y)) - first.at(x, y)
        });
        let constraints = constraints(
            first,
            &residual,
            &flow,
            tuning,
            theta * parameters.data_weight / 0.8,
        );
        for _ in 0..parameters.iterations {
            flow = [0, 1].map(|axis| {
                let [across, down] = &dual[axis];
                first.like(|x, y| {
                    let change = [0, 1].map(|axis| flow[axis].at(x, y) - around[axis].at(x, y));
                    let step = data_step(&constraints[(y * first.width + x) as usize], change);
                    let from_left = if x > 0 { across.at(x - 1, y) } else { 0.0 };
                    let from_above = if y > 0 { down.at(x, y - 1) } else { 0.0 };
                    let divergence = across.at(x, y) - from_left + down.at(x, y) - from_above;
                    around[axis].at(x, y) + step[axis] + theta * divergence
                })
            });
            for (pair, flow) in dual.iter_mut().zip(&flow) {
                for ((dual, link), (dx, dy)) in pair.iter_mut().zip(&links).zip(AXES) {
                    *dual = first.like(|x, y| {
                        let moved = 0.98 * dual.at(x, y)
                            + tau / theta * (flow.at(x + dx, y + dy) - flow.at(x, y));
                        moved.clamp(-link.at(x, y), link.at(x, y))
                    });
                }
            }
        }
        flow = flow.map(|flow| {
            first.like(|x, y| weighted_median(&flow, first, &residual, tuning, (x, y)))
        });
    }
    flow
}

fn weighted_median(
    flow: &Plane,
    grey: &Plane,
    residual: &Plane,
    tuning: &Tuning,
    (x, y): (i32, i32),
) -> f32 {
    let neighbour = |at: i32| {
        let radius = if at % 2 == 1 { tuning.axis_radius } else { 2 };
        (x + (at % 3 - 1) * radius, y + (at / 3 - 1) * radius)
    };
    let inside = (0..9)
        .map(neighbour)
        .filter(|(x, _)| (0..grey.width).contains(x));
    let weigh = |(at_x, at_y)| {
        let own = if (at_x, at_y) == (x, y) { 0.7 } else { 1.0 };
        let like = falloff((grey.at(at_x, at_y) - grey.at(x, y)) / tuning.unlike_grey);
        let matched = falloff(residual.at(at_x, at_y) / UNMATCHED_GREY);
        (flow.at(at_x, at_y), own * like * matched)
    };
    let mut samples: Vec<(f32, f32)> = inside.map(weigh).collect();
    samples.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut to_go = samples.iter().map(|sample| sample.1).sum::<f32>() / 2.0;
    let passes_half = |sample: &&(f32, f32)| {
        to_go -= sample.1;
        to_go <= 0.0
    };
    samples.iter().find(passes_half).unwrap().0
}
