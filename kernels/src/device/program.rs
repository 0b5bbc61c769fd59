//! Source to program, through the caches in memory and on disk.

use std::collections::HashMap;
use std::ffi::CString;
use std::fmt::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ocl::core;

use super::{Device, Handle, Kernel, KernelShape, cache, lock, signature};
use crate::{Error, Result};

const OPTIONS: &std::ffi::CStr = c"-cl-std=CL1.2 -cl-denorms-are-zero";

/// A context's programs by their whole source, so that sixteen cameras compile once.
pub(super) type Built = Mutex<HashMap<String, Arc<Handle<core::Program>>>>;

pub(crate) struct Program {
    device: Device,
    raw: Arc<Handle<core::Program>>,
    source: String,
}

impl Device {
    /// Compiles `prelude.cl` and then `sources`, with `defines` as macros. Every distinct set of
    /// defines is a compile of its own, so frame sizes belong in arguments.
    pub(crate) fn program(
        &self,
        name: &str,
        sources: &[&str],
        defines: &[(&str, i64)],
    ) -> Result<Program> {
        let mut source = String::new();
        let shapes = [
            ("SHAPE_ROWS", KernelShape::Rows),
            ("SHAPE_TILES", KernelShape::Tiles),
            ("SHAPE_DIRECT", KernelShape::Direct),
        ]
        .map(|(name, shape)| (name, i64::from(shape == self.shape)));
        // Shapes that a source does not tell apart share one program.
        let is_used = |(name, _): &&(&str, i64)| sources.iter().any(|text| text.contains(name));
        for (name, value) in shapes.iter().filter(is_used).chain(defines) {
            let _ = writeln!(source, "#define {name} {value}");
        }
        source += include_str!("prelude.cl");
        source += &sources.join("\n");

        let mut built = lock(&self.context.programs);
        let raw = match built.get(&source) {
            Some(raw) => raw.clone(),
            None => {
                dump(name, &source);
                let raw = Arc::new(Handle::new(self.load_or_compile(name, &source)?));
                built.insert(source.clone(), raw.clone());
                raw
            }
        };
        let device = self.clone();
        Ok(Program {
            device,
            raw,
            source,
        })
    }

    fn load_or_compile(&self, name: &str, source: &str) -> Result<core::Program> {
        let (info, context, devices) = (self.info(), &*self.context.raw, [self.context.id]);
        let build = |program: core::Program| {
            core::build_program(&program, Some(&devices), &OPTIONS.into(), None, None)
                .map(|()| program)
        };
        let options = OPTIONS.to_string_lossy();
        let inputs = [source, &options, &info.name, &info.platform, &info.driver];
        let entry = cache::Entry::locate(name, &inputs);
        let _lock = entry.as_ref().and_then(cache::Entry::lock);
        if let Some(binary) = entry.as_ref().and_then(cache::Entry::load)
            && let Ok(program) =
                core::create_program_with_binary(context, &devices, &[&binary]).and_then(build)
        {
            return Ok(program);
        }

        let refused = |log: String| Error::Compile {
            program: name.to_owned(),
            log,
        };
        let text = CString::new(source).map_err(|error| refused(error.to_string()))?;
        let program = self.check(core::create_program_with_source(context, &[text]))?;
        let program = build(program).map_err(|error| refused(error.to_string()))?;
        if let Some(entry) = entry
            && let Ok(core::ProgramInfoResult::Binaries(binaries)) =
                core::get_program_info(&program, core::ProgramInfo::Binaries)
            && let Some(binary) = binaries.first()
        {
            entry.store(binary);
        }
        Ok(program)
    }
}

impl Program {
    pub(crate) fn kernel(&self, name: &'static str) -> Result<Kernel> {
        let parameters =
            signature::parameters(&self.source, name).ok_or_else(|| Error::Launch {
                kernel: name.to_owned(),
                fault: "the program does not declare it".to_owned(),
            })?;
        let raw = self.device.check(core::create_kernel(&self.raw, name))?;
        Kernel::new(&self.device, name, raw, parameters)
    }
}

/// Offline compilers and bug reports need the source exactly as the driver gets it.
fn dump(name: &str, source: &str) {
    if let Some(folder) = std::env::var_os("FLOWSENTRY_KERNEL_DUMP") {
        let path = Path::new(&folder).join(format!("{name}-{}.cl", cache::fingerprint(&[source])));
        if let Err(error) = std::fs::write(&path, source) {
            log::warn!("cannot write {}: {error}", path.display());
        }
    }
}
