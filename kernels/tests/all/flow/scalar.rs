//! TV-L1 on two levels in plain loops, with the constants of `quality=accurate`.

const HIGH_PASS_SHARE: [f32; 2] = [0.7, 0.5];

pub struct Parameters {
    pub tau: f32,
    pub data_weight: f32,
    pub theta: f32,
    pub warps: usize,
    pub iterations: usize,
}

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

    fn halved(&self) -> Self {
        let taps = [(-1, 1.0), (0, 3.0), (1, 3.0), (2, 1.0)];
        Self::from_fn((self.width + 1) / 2, (self.height + 1) / 2, |x, y| {
            let row = |y| {
                taps.map(|(dx, weight)| weight * self.at(2 * x + dx, y))
                    .iter()
                    .sum::<f32>()
            };
            taps.map(|(dy, weight)| weight * row(2 * y + dy))
                .iter()
                .sum::<f32>()
                / 64.0
        })
    }

    fn around(&self, x: i32, y: i32, radius: i32) -> Vec<f32> {
        let side = 2 * radius + 1;
        (0..side * side)
            .map(|at| self.at(x + at % side - radius, y + at / side - radius))
            .collect()
    }

    fn median(&self) -> Self {
        self.like(|x, y| {
            *self
                .around(x, y, 1)
                .select_nth_unstable_by(4, f32::total_cmp)
                .1
        })
    }
}

/// The flow's two components, and for each its dual variables across and down.
struct State {
    flow: [Plane; 2],
    dual: [[Plane; 2]; 2],
}

pub fn tvl1(first: &Plane, second: &Plane, parameters: &Parameters) -> [Plane; 2] {
    let (coarse_first, coarse_second) = (first.halved(), second.halved());
    let zeros = [(); 2].map(|()| coarse_first.like(|_, _| 0.0));
    let rest = State {
        flow: zeros.clone(),
        dual: [zeros.clone(), zeros],
    };
    let coarse = solve(
        &coarse_first,
        &coarse_second,
        rest,
        HIGH_PASS_SHARE[1],
        parameters,
    );
    let half = |position: i32| position as f32 / 2.0 - 0.25;
    let start = State {
        flow: coarse
            .flow
            .map(|flow| first.like(|x, y| 2.0 * flow.sample(half(x), half(y)))),
        dual: coarse
            .dual
            .map(|pair| pair.map(|dual| first.like(|x, y| dual.at(x / 2, y / 2)))),
    };
    solve(first, second, start, HIGH_PASS_SHARE[0], parameters).flow
}

fn solve(
    grey: &Plane,
    other: &Plane,
    state: State,
    high_pass_share: f32,
    parameters: &Parameters,
) -> State {
    let State { mut flow, mut dual } = state;
    let &Parameters {
        tau,
        data_weight,
        theta,
        ..
    } = parameters;
    let [first, second] = [grey, other].map(|grey| {
        grey.like(|x, y| {
            grey.at(x, y) - high_pass_share * grey.around(x, y, 2).iter().sum::<f32>() / 25.0
        })
    });
    let warp = |flow: &[Plane; 2]| {
        grey.like(|x, y| second.sample(x as f32 + flow[0].at(x, y), y as f32 + flow[1].at(x, y)))
    };
    let axes = [(1, 0), (0, 1)];
    let links = axes.map(|(dx, dy)| {
        grey.like(|x, y| {
            let step = (grey.at(x + dx, y + dy) - grey.at(x, y)) / 16.0;
            let inside = x + dx < grey.width && y + dy < grey.height;
            if inside {
                0.15 + 0.85 / (1.0 + step * step)
            } else {
                0.0
            }
        })
    });
    let project = |dual: &mut [[Plane; 2]; 2], flow: &[Plane; 2], step: f32| {
        for (pair, flow) in dual.iter_mut().zip(flow) {
            for ((dual, link), (dx, dy)) in pair.iter_mut().zip(&links).zip(axes) {
                *dual = grey.like(|x, y| {
                    let moved = dual.at(x, y) + step * (flow.at(x + dx, y + dy) - flow.at(x, y));
                    moved.clamp(-link.at(x, y), link.at(x, y))
                });
            }
        }
    };
    project(&mut dual, &flow, 0.0);

    for _ in 0..parameters.warps {
        let (around, warped) = (flow.clone(), warp(&flow));
        let in_frame = grey.like(|x, y| {
            let (to_x, to_y) = (x as f32 + around[0].at(x, y), y as f32 + around[1].at(x, y));
            let room = to_x
                .min(grey.width as f32 - 1.0 - to_x)
                .min(to_y)
                .min(grey.height as f32 - 1.0 - to_y);
            (room + 1.0).clamp(0.0, 1.0)
        });
        let mean = grey.like(|x, y| (first.at(x, y) + warped.at(x, y)) / 2.0);
        let slopes = axes.map(|(dx, dy)| {
            grey.like(|x, y| {
                let difference = |reach: i32| {
                    mean.at(x + reach * dx, y + reach * dy)
                        - mean.at(x - reach * dx, y - reach * dy)
                };
                in_frame.at(x, y) * (8.0 * difference(1) - difference(2)) / 12.0
            })
        });
        for _ in 0..parameters.iterations {
            let step = grey.like(|x, y| {
                let slope = [0, 1].map(|axis| slopes[axis].at(x, y));
                let change = [0, 1].map(|axis| flow[axis].at(x, y) - around[axis].at(x, y));
                let residual = in_frame.at(x, y) * (warped.at(x, y) - first.at(x, y))
                    + slope[0] * change[0]
                    + slope[1] * change[1];
                let reach = data_weight * theta;
                (residual / (slope[0] * slope[0] + slope[1] * slope[1] + 0.01)).clamp(-reach, reach)
            });
            flow = [0, 1].map(|axis| {
                let [across, down] = &dual[axis];
                grey.like(|x, y| {
                    let from_left = if x > 0 { across.at(x - 1, y) } else { 0.0 };
                    let from_above = if y > 0 { down.at(x, y - 1) } else { 0.0 };
                    let divergence = across.at(x, y) - from_left + down.at(x, y) - from_above;
                    flow[axis].at(x, y) - step.at(x, y) * slopes[axis].at(x, y) + theta * divergence
                })
            });
            project(&mut dual, &flow, tau / theta);
        }
        flow = flow.map(|flow| flow.median());
    }

    let warped = warp(&flow);
    let residual = grey.like(|x, y| warped.at(x, y) - first.at(x, y));
    let flow = flow.map(|flow| grey.like(|x, y| weighted_median(&flow, grey, &residual, x, y)));
    State { flow, dual }
}

fn weighted_median(flow: &Plane, grey: &Plane, residual: &Plane, x: i32, y: i32) -> f32 {
    let ring = |radius: i32| {
        (0..9)
            .filter(|&at| at != 4)
            .map(move |at| (x + (at % 3 - 1) * radius, y + (at / 3 - 1) * radius))
    };
    let inside = ring(3)
        .chain(ring(6))
        .chain([(x, y)])
        .filter(|(x, _)| (0..grey.width).contains(x));
    let weigh = |(at_x, at_y)| {
        let unlike = (grey.at(at_x, at_y).floor() - grey.at(x, y).floor()) / 12.0;
        let unmatched = residual.at(at_x, at_y) / 2.0;
        (
            flow.at(at_x, at_y),
            1.0 / ((1.0 + unlike * unlike) * (1.0 + unmatched * unmatched)),
        )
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
