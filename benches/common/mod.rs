//! What the daemon's benchmarks share.

use std::fs;

/// So many that most frames of a walk have an event.
pub fn many_lines() -> String {
    let line = |index: u32| {
        let x = f64::from(index) / 20.0;
        format!("lines.l{index} = {{ from = [{x}, 1], to = [{x}, 0] }}\n")
    };
    (1..20).map(line).collect()
}

#[derive(Clone, Copy)]
pub struct Usage {
    /// Resident.
    pub megabytes: f64,
    threads: usize,
    descriptors: usize,
}

impl Usage {
    pub fn of(process: u32) -> Self {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:"))
            .unwrap();
        let kibibytes: f64 = resident.trim_end_matches("kB").trim().parse().unwrap();
        let entries = |folder| {
            fs::read_dir(format!("/proc/{process}/{folder}"))
                .unwrap()
                .count()
        };
        Self {
            megabytes: kibibytes * 1024.0 / 1e6,
            threads: entries("task"),
            descriptors: entries("fd"),
        }
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "{:.1} MB, {} threads, {} descriptors",
            self.megabytes, self.threads, self.descriptors
        )
    }
}
