//! What the daemon's benchmarks share.

use std::fs;
use std::time::Duration;

/// So many that most frames of a walk have an event.
pub fn many_lines() -> String {
    let line = |index: u32| {
        let x = f64::from(index) / 20.0;
        format!("lines.l{index} = {{ from = [{x}, 1], to = [{x}, 0] }}\n")
    };
    (1..20).map(line).collect()
}

/// Of all of a process's threads, also those that have ended.
#[allow(dead_code, reason = "only one benchmark asks")]
pub fn cpu_time(process: u32) -> Duration {
    let mut clock = 0;
    let mut time = libc::timespec::default();
    // SAFETY: each call writes only to the variable that it is given.
    let status = unsafe {
        libc::clock_getcpuclockid(process as i32, &mut clock)
            | libc::clock_gettime(clock, &mut time)
    };
    assert_eq!(status, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[derive(Clone, Copy)]
pub struct Usage {
    /// Resident.
    pub megabytes: f64,
    #[allow(dead_code, reason = "only one benchmark asks")]
    pub peak_megabytes: f64,
    threads: usize,
    descriptors: usize,
}

impl Usage {
    pub fn of(process: u32) -> Self {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let megabytes = |key: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(key));
            let kibibytes: f64 = value
                .unwrap()
                .trim_end_matches("kB")
                .trim()
                .parse()
                .unwrap();
            kibibytes * 1024.0 / 1e6
        };
        let entries = |folder| {
            fs::read_dir(format!("/proc/{process}/{folder}"))
                .unwrap()
                .count()
        };
        Self {
            megabytes: megabytes("VmRSS:"),
            peak_megabytes: megabytes("VmHWM:"),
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
