//! Counts launches, bytes and memory, and on request times the kernels.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use ocl::core;

use super::{Handle, lock};

/// Timed launches that may wait to be added up.
const MAX_PENDING: usize = 4096;

/// The work of one context over some time.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    pub kernels: BTreeMap<&'static str, KernelUsage>,
    /// Bytes that the host wrote and read.
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    pub allocations: u64,
    /// Device memory in use now, and the most that was in use at once.
    pub memory_bytes: u64,
    pub peak_memory_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct KernelUsage {
    pub launches: u64,
    /// Device memory read and written, if caches catch every repeated access within a launch.
    pub bytes: u64,
    /// Work-items, each counted once for every turn of the kernel's main loop. Times a compiler's
    /// figure for the kernel, that estimates its cycles or instructions.
    pub item_turns: u64,
    /// Zero unless the device was opened with [`open_profiled`](super::Device::open_profiled).
    pub time: Duration,
}

impl Usage {
    /// All kernels together.
    pub fn total(&self) -> KernelUsage {
        let kernels = || self.kernels.values();
        KernelUsage {
            launches: kernels().map(|kernel| kernel.launches).sum(),
            bytes: kernels().map(|kernel| kernel.bytes).sum(),
            item_turns: kernels().map(|kernel| kernel.item_turns).sum(),
            time: kernels().map(|kernel| kernel.time).sum(),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "{:28}{:>10}{:>12}{:>12}",
            "kernel", "launches", "MB", "ms"
        )?;
        for (name, kernel) in self.kernels.iter().chain([(&"total", &self.total())]) {
            let (launches, megabytes) = (kernel.launches, kernel.bytes as f64 / 1e6);
            let ms = kernel.time.as_secs_f64() * 1e3;
            writeln!(
                formatter,
                "{name:28}{launches:>10}{megabytes:>12.2}{ms:>12.3}"
            )?;
        }
        write!(
            formatter,
            "peak memory: {:.1} MB",
            self.peak_memory_bytes as f64 / 1e6
        )
    }
}

/// Whether each context prints its usage when it closes.
pub(super) fn report_wanted() -> bool {
    std::env::var_os("FLOWSENTRY_KERNEL_PROFILE").is_some()
}

pub(super) struct UsageCounter {
    timed: bool,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    usage: Usage,
    pending: VecDeque<(&'static str, Handle<core::Event>)>,
}

impl UsageCounter {
    pub fn new(timed: bool) -> Self {
        Self {
            timed,
            counts: Mutex::default(),
        }
    }

    pub fn is_timed(&self) -> bool {
        self.timed
    }

    pub fn launched(
        &self,
        name: &'static str,
        bytes: usize,
        item_turns: usize,
        event: core::Event,
    ) {
        let mut counts = lock(&self.counts);
        let kernel = counts.usage.kernels.entry(name).or_default();
        kernel.launches += 1;
        kernel.bytes += bytes as u64;
        kernel.item_turns += item_turns as u64;
        if event.is_valid() {
            counts.pending.push_back((name, Handle::new(event)));
            counts.add_times(MAX_PENDING);
        }
    }

    pub fn transferred(&self, is_upload: bool, bytes: usize) {
        let usage = &mut lock(&self.counts).usage;
        match is_upload {
            true => usage.uploaded_bytes += bytes as u64,
            false => usage.downloaded_bytes += bytes as u64,
        }
    }

    pub fn allocate(&self, bytes: usize) {
        let usage = &mut lock(&self.counts).usage;
        usage.allocations += 1;
        usage.memory_bytes += bytes as u64;
        usage.peak_memory_bytes = usage.peak_memory_bytes.max(usage.memory_bytes);
    }

    pub fn release(&self, bytes: usize) {
        lock(&self.counts).usage.memory_bytes -= bytes as u64;
    }

    pub fn allocated_bytes(&self) -> u64 {
        lock(&self.counts).usage.memory_bytes
    }

    pub fn take(&self) -> Usage {
        let mut counts = lock(&self.counts);
        counts.add_times(0);
        let memory_bytes = counts.usage.memory_bytes;
        let fresh = Usage {
            memory_bytes,
            peak_memory_bytes: memory_bytes,
            ..Usage::default()
        };
        std::mem::replace(&mut counts.usage, fresh)
    }
}

impl Counts {
    fn add_times(&mut self, keep: usize) {
        let count = self.pending.len().saturating_sub(keep);
        for (name, event) in self.pending.drain(..count) {
            self.usage.kernels.entry(name).or_default().time +=
                duration(&event).unwrap_or_default();
        }
    }
}

fn duration(event: &core::Event) -> Option<Duration> {
    core::wait_for_event(event).ok()?;
    let ns = |moment| {
        core::get_event_profiling_info(event, moment)
            .ok()?
            .time()
            .ok()
    };
    let (start, end) = (
        ns(core::ProfilingInfo::Start)?,
        ns(core::ProfilingInfo::End)?,
    );
    Some(Duration::from_nanos(end.saturating_sub(start)))
}
