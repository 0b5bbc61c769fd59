//! An endless smooth random texture, which can be sampled anywhere and so moved exactly.

/// A repeatable value from 0 to 1 for each lattice point.
pub fn hash(seed: u32, x: i32, y: i32) -> f32 {
    let mut bits = (x as u32).wrapping_mul(0x9e37_79b1) ^ (y as u32).wrapping_mul(0x85eb_ca77);
    bits ^= seed.wrapping_mul(0xc2b2_ae3d);
    for multiplier in [0x7feb_352d, 0x846c_a68b] {
        bits = (bits ^ bits >> 15).wrapping_mul(multiplier);
    }
    (bits >> 8) as f32 / (1 << 24) as f32
}

/// A grey level from 0 to 255, with detail from 3 to 48 pixels.
pub fn texture(seed: u32, x: f32, y: f32) -> f32 {
    let octave = |octave: u32| {
        let period = (3 << octave) as f32;
        let (x, y) = (x / period, y / period);
        let ease = |t: f32| t * t * (3.0 - 2.0 * t);
        let (across, down) = (ease(x - x.floor()), ease(y - y.floor()));
        let corner = |dx, dy| {
            hash(
                seed * 8 + octave,
                x.floor() as i32 + dx,
                y.floor() as i32 + dy,
            )
        };
        let row = |dy| corner(0, dy) * (1.0 - across) + corner(1, dy) * across;
        row(0) * (1.0 - down) + row(1) * down
    };
    let mean = (0..5).map(octave).sum::<f32>() / 5.0;
    (128.0 + (mean - 0.5) * 400.0).clamp(0.0, 255.0)
}

/// Tightly packed rows of `grey(x, y)`.
pub fn render(width: usize, height: usize, grey: impl Fn(f32, f32) -> f32) -> Vec<u8> {
    (0..width * height)
        .map(|at| grey((at % width) as f32, (at / width) as f32).round() as u8)
        .collect()
}
