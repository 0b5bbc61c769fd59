//! Sizes on disk, as `"256MB"` or `"1.5 GiB"`.

use std::fmt;

use serde::Deserialize;

const MEGABYTE: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ByteSize(u64);

impl ByteSize {
    pub(crate) const fn megabytes(count: u64) -> Self {
        Self(count * MEGABYTE)
    }

    pub(crate) fn bytes(self) -> u64 {
        self.0
    }
}

impl TryFrom<String> for ByteSize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(0));
        let (base, prefix) = match unit.strip_suffix("ib") {
            Some(prefix) => (1024f64, prefix),
            None => (1000f64, unit.strip_suffix('b').unwrap_or(unit)),
        };
        let power = ["", "k", "m", "g", "t"].iter().position(|it| *it == prefix);
        match (number.trim().parse::<f64>(), power) {
            (Ok(number), Some(power)) if number >= 0.0 => {
                Ok(Self((number * base.powi(power as i32)).round() as u64))
            }
            _ => Err(format!(
                "{text:?} is no size; give a number with a unit, as \"256MB\" or \"1.5GB\""
            )),
        }
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}MB", self.0 as f64 / MEGABYTE as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let read = |text: &str| ByteSize::try_from(text.to_owned()).map(ByteSize::bytes);
        assert_eq!(read("256MB"), Ok(256_000_000));
        assert_eq!(read(" 1.5 gib "), Ok(3 << 29));
        assert_eq!(read("4G"), Ok(4_000_000_000));
        assert_eq!(read("900 B"), Ok(900));
        for text in ["", "256", "MB", "-1MB", "1,5GB", "nanMB", "1 parsec", "é"] {
            assert!(read(text).unwrap_err().contains("256MB"), "{text}");
        }
    }
}
