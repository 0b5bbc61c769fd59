//! Runs the `tiny_*` tests again on other OpenCL runtimes, and compiles their programs for real
//! Intel GPUs. No test here may have that prefix in its own name.
//!
//! Oclgrind computes `min(vector, scalar)` wrongly: give such builtins vectors throughout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use flowsentry_kernels::KernelShape;
use tempfile::{NamedTempFile, tempdir};

/// Gen9, Gen12 and the N100.
const INTEL_GPUS: [&str; 3] = ["skl", "tgllp", "adln"];

/// What `command` printed. It must succeed.
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| {
        panic!("{command:?}: {error}; `make test` installs what the tests need")
    });
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let is_count = |line: &&str| {
        line.is_empty()
            || line.starts_with("Instructions executed")
            || line.contains(" - ") && line.starts_with("      ")
    };
    let lines: Vec<_> = printed.lines().filter(|line| !is_count(line)).collect();
    let status = output.status;
    assert!(
        status.success(),
        "{command:?}: {status}\n{}",
        lines.join("\n")
    );
    printed
}

/// Runs the tiny tests in one shape, so that none can leave it out. `command` ends with this binary.
fn rerun(command: &mut Command, shape: KernelShape) -> String {
    command.args(["tiny_", "--test-threads=1"]);
    let printed = output_of(command.env("FLOWSENTRY_KERNEL_SHAPE", format!("{shape:?}")));
    assert!(!printed.contains(" 0 passed"), "{printed}");
    printed
}

fn this_binary() -> PathBuf {
    std::env::current_exe().unwrap()
}

/// This binary, seeing only the runtime of one file in `/etc/OpenCL/vendors`.
fn on_runtime(icd: &str) -> Command {
    let mut command = Command::new(this_binary());
    command.env("OCL_ICD_VENDORS", icd);
    command
}

fn opencl_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => opencl_files(&path),
        Some(extension) if extension == "cl" => vec![path],
        _ => Vec::new(),
    };
    paths.flat_map(within).collect()
}

/// Each text between `before` and the next `after`.
fn between<'a>(text: &'a str, before: &'a str, after: char) -> impl Iterator<Item = &'a str> {
    let parts = text.split(before).skip(1);
    parts.filter_map(move |part| part.split(after).next())
}

fn texts_of(paths: &[PathBuf]) -> Vec<String> {
    let read = |path| fs::read_to_string(path).unwrap();
    paths.iter().map(read).collect()
}

/// Each name, as often as a kernel has it.
fn kernel_names(source: &str) -> Vec<&str> {
    let code = source.lines().filter_map(|line| line.split("//").next());
    let heads = code.filter(|line| line.replace("__", " ").split(' ').any(|it| it == "kernel"));
    let name = |head| between(head, "void ", '(').next().expect(head);
    heads.map(name).collect()
}

#[test]
fn oclgrind_runs_every_kernel_and_finds_no_race_or_stray_access() {
    let (log, built) = (NamedTempFile::new().unwrap(), tempdir().unwrap());
    let mut shapes_that_launch = BTreeMap::<String, usize>::new();
    for shape in KernelShape::ALL {
        let mut oclgrind = Command::new("oclgrind");
        oclgrind
            .args(["--data-races", "--inst-counts", "--max-errors", "5"])
            // It cannot run what `restrict` leaves behind in an inlined function.
            .args(["--build-options", "-Drestrict="])
            .args(["--max-wgsize", "64", "--local-mem-size", "16384", "--log"])
            .args([log.path(), &this_binary()])
            .env("FLOWSENTRY_KERNEL_CACHE", "off")
            .env("FLOWSENTRY_KERNEL_DUMP", built.path());
        let printed = rerun(&mut oclgrind, shape);
        let findings = fs::read_to_string(&log).unwrap();
        assert!(findings.is_empty(), "{shape:?}: {findings}");
        for name in BTreeSet::from_iter(between(&printed, "executed for kernel '", '\'')) {
            *shapes_that_launch.entry(name.to_owned()).or_default() += 1;
        }
    }

    let paths = opencl_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let (sources, programs) = (texts_of(&paths), texts_of(&opencl_files(built.path())));
    let mut missed = Vec::new();
    for (path, source) in paths.iter().zip(&sources) {
        if !programs.iter().any(|program| program.contains(source)) {
            missed.push(path.display().to_string());
        }
    }
    let declared = Vec::from_iter(sources.iter().flat_map(|source| kernel_names(source)));
    assert!(!declared.is_empty());
    for &name in BTreeSet::from_iter(&declared) {
        // Versions of one kernel are for different shapes.
        let versions = declared.iter().filter(|&&other| other == name).count();
        if shapes_that_launch.get(name) < Some(&versions) {
            missed.push(name.to_owned());
        }
    }
    assert!(missed.is_empty(), "no tiny_* test runs {missed:?}");
}

#[test]
fn results_hold_with_work_groups_of_64() {
    for shape in KernelShape::ALL {
        let mut small_gpu = on_runtime("pocl.icd");
        rerun(small_gpu.env("POCL_MAX_WORK_GROUP_SIZE", "64"), shape);
    }
}

#[test]
fn work_keeps_its_order_with_a_queue_for_each_thread() {
    let mut pocl = on_runtime("pocl.icd");
    pocl.env("FLOWSENTRY_KERNEL_QUEUES", "4");
    let printed = output_of(pocl.arg("keeps_its_order_across_threads"));
    assert!(printed.contains(" 1 passed"), "{printed}");
}

#[test]
#[ignore = "make test-mali"]
fn direct_programs_fit_the_registers_of_a_mali() {
    let folder = tempdir().unwrap();
    let mut pocl = on_runtime("pocl.icd");
    rerun(
        pocl.env("FLOWSENTRY_KERNEL_DUMP", folder.path()),
        KernelShape::Direct,
    );
    let compiler = concat!(env!("CARGO_MANIFEST_DIR"), "/../packaging/mali-compile");
    let printed = output_of(Command::new(compiler).args(opencl_files(folder.path())));
    let rows = Vec::from_iter(printed.lines().filter(|line| line.contains(".cl\t")));
    println!("{printed}");
    assert!(!rows.is_empty());
    // The last two columns are spills and fills.
    let spilling = Vec::from_iter(rows.into_iter().filter(|row| !row.ends_with("\t0\t0")));
    assert!(spilling.is_empty(), "{}", spilling.join("\n"));
}

#[test]
fn results_hold_on_rusticl() {
    for shape in KernelShape::ALL {
        let mut rusticl = on_runtime("rusticl.icd");
        rerun(rusticl.env("RUSTICL_ENABLE", "llvmpipe"), shape);
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn gpu_programs_fit_the_registers_of_intel_gpus() {
    let folder = tempdir().unwrap();
    for shape in [KernelShape::Tiles, KernelShape::Direct] {
        let mut pocl = on_runtime("pocl.icd");
        rerun(pocl.env("FLOWSENTRY_KERNEL_DUMP", folder.path()), shape);
    }
    let programs = opencl_files(folder.path());
    assert!(!programs.is_empty());

    let mut faults = Vec::new();
    for path in programs {
        for gpu in INTEL_GPUS {
            let (name, fault) = (path.file_name().unwrap().display(), compile_for(gpu, &path));
            faults.extend(fault.map(|fault| format!("{name} on {gpu}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// What does not fit the registers, if anything.
#[cfg(target_arch = "x86_64")]
fn compile_for(gpu: &str, source: &Path) -> Option<String> {
    let printed = output_of(
        Command::new("ocloc")
            .args(["compile", "-device", gpu, "--format", "zebin"])
            .args(["-options", "-cl-std=CL1.2 -cl-denorms-are-zero"])
            .args(["-output", "compiled", "-output_no_suffix", "-file"])
            .arg(source)
            .current_dir(source.parent().unwrap()),
    );
    if let Some(warning) = printed.lines().find(|line| line.contains("spill")) {
        return Some(warning.to_owned());
    }
    // The binary holds a description of its kernels in YAML.
    let binary = fs::read(source.with_file_name("compiled")).unwrap();
    let description = String::from_utf8_lossy(&binary);
    assert!(description.contains("simd_size:"), "{printed}");
    let kernels = description.split("  - name:").skip(1);
    let in_memory = kernels.filter(|kernel| kernel.contains("per_thread_memory_buffers:"));
    let names = Vec::from_iter(in_memory.filter_map(|kernel| kernel.split_whitespace().next()));
    (!names.is_empty()).then(|| format!("scratch memory in {names:?}"))
}
