//! Finds the devices and picks one.

use ocl::core::{self, DeviceInfo as Query, DeviceInfoResult as Answer};

use crate::{Error, Result};

/// The form of kernel that suits a kind of hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelShape {
    /// A CPU: few work-items, each running wide vectors along rows.
    Rows,
    /// A GPU with local memory of its own (Intel, NVIDIA, AMD): work-groups share tiles.
    Tiles,
    /// A GPU whose local memory is ordinary memory (Mali): tiles pay only where they save passes.
    Direct,
}

impl KernelShape {
    pub const ALL: [Self; 3] = [Self::Rows, Self::Tiles, Self::Direct];

    pub(super) fn from_environment() -> Result<Option<Self>> {
        let Ok(wanted) = std::env::var("FLOWSENTRY_KERNEL_SHAPE") else {
            return Ok(None);
        };
        let named = |shape: &Self| format!("{shape:?}").eq_ignore_ascii_case(&wanted);
        match Self::ALL.into_iter().find(named) {
            Some(shape) => Ok(Some(shape)),
            None => Err(Error::Invalid(format!(
                "FLOWSENTRY_KERNEL_SHAPE is \"{wanted}\": use rows, tiles or direct"
            ))),
        }
    }
}

/// What a device reports about itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    pub name: String,
    pub platform: String,
    pub driver: String,
    pub is_gpu: bool,
    pub compute_units: usize,
    pub max_group_size: usize,
    pub local_memory_bytes: u64,
    pub memory_bytes: u64,
    pub max_buffer_bytes: u64,
    /// The host and the device use the same memory.
    pub unified_memory: bool,
    /// A mapping copies nothing: the memory is unified, and the driver is not Mesa's rusticl, which
    /// maps a copy.
    pub maps_in_place: bool,
    /// The shape that suits it.
    pub shape: KernelShape,
    pub(super) driver_traits: DriverTraits,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DriverTraits {
    /// Intel's runtime keeps a core busy for each thread that waits in it.
    pub spins_while_waiting: bool,
    pub imports: Option<ImportExtension>,
}

/// The extension through which a driver takes DMA-BUFs.
#[derive(Clone, Copy, Debug)]
pub(super) enum ImportExtension {
    Arm,
    Khronos,
}

pub(super) struct Found {
    pub platform: core::PlatformId,
    pub id: core::DeviceId,
    pub info: DeviceInfo,
}

pub(super) fn choose(selector: &str) -> Result<Found> {
    let mut devices = all();
    if devices.is_empty() {
        return Err(Error::NoDevice);
    }
    let infos: Vec<_> = devices.iter().map(|found| &found.info).collect();
    match pick(&infos, selector) {
        Some(index) => Ok(devices.swap_remove(index)),
        None => Err(Error::NoSuchDevice {
            wanted: selector.to_owned(),
            found: infos.iter().map(|info| info.name.clone()).collect(),
        }),
    }
}

fn pick(devices: &[&DeviceInfo], selector: &str) -> Option<usize> {
    let first = |wanted: &dyn Fn(&DeviceInfo) -> bool| devices.iter().position(|info| wanted(info));
    match selector.trim().to_lowercase().as_str() {
        "auto" => first(&|info| info.is_gpu).or(Some(0)),
        "gpu" => first(&|info| info.is_gpu),
        "cpu" => first(&|info| !info.is_gpu),
        part => first(&|info| info.name.to_lowercase().contains(part)),
    }
}

/// A platform or device that does not answer is left out, so one broken driver hides no other.
pub(super) fn all() -> Vec<Found> {
    // `ocl` waits ten seconds for a platform to appear when there is none.
    let mut count = 0;
    // SAFETY: with no list to fill, the call only writes the count.
    let status = unsafe { ocl::ffi::clGetPlatformIDs(0, std::ptr::null_mut(), &mut count) };
    if status != 0 || count == 0 {
        return Vec::new();
    }
    let mut found = Vec::new();
    for platform in core::get_platform_ids().unwrap_or_default() {
        for id in core::get_device_ids(platform, None, None).unwrap_or_default() {
            found.extend(describe(platform, id).map(|info| Found { platform, id, info }));
        }
    }
    found
}

fn describe(platform: core::PlatformId, id: core::DeviceId) -> Option<DeviceInfo> {
    macro_rules! ask {
        ($what:ident) => {
            match core::get_device_info(id, Query::$what).ok()? {
                Answer::$what(value) => value,
                _ => return None,
            }
        };
    }
    let kind = ask!(Type);
    // Simulators claim every type at once.
    let is_gpu = kind.contains(core::DEVICE_TYPE_GPU);
    let shape = match (is_gpu, ask!(LocalMemType)) {
        (false, _) => KernelShape::Rows,
        (true, core::DeviceLocalMemType::Local) => KernelShape::Tiles,
        (true, _) => KernelShape::Direct,
    };
    let name = ask!(Name).trim().to_owned();
    let platform = core::get_platform_info(platform, core::PlatformInfo::Name);
    let (platform, unified_memory) = (platform.ok()?.to_string(), ask!(HostUnifiedMemory));
    let extensions = ask!(Extensions);
    let imports = [
        ("cl_arm_import_memory_dma_buf", ImportExtension::Arm),
        // Intel's runtime does not list the part of it that is for DMA-BUFs.
        ("cl_khr_external_memory", ImportExtension::Khronos),
    ];
    let imports = imports
        .into_iter()
        .find(|(name, _)| extensions.contains(name));
    Some(DeviceInfo {
        driver_traits: DriverTraits {
            spins_while_waiting: platform.starts_with("Intel(R) OpenCL"),
            imports: imports.map(|(_, extension)| extension),
        },
        maps_in_place: unified_memory && platform != "rusticl",
        // Mesa reports dedicated local memory for every GPU.
        shape: if name.contains("Mali") {
            KernelShape::Direct
        } else {
            shape
        },
        name,
        platform,
        driver: ask!(DriverVersion),
        is_gpu,
        compute_units: ask!(MaxComputeUnits) as usize,
        max_group_size: ask!(MaxWorkGroupSize),
        local_memory_bytes: ask!(LocalMemSize),
        memory_bytes: ask!(GlobalMemSize),
        max_buffer_bytes: ask!(MaxMemAllocSize),
        unified_memory,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(name: &str, is_gpu: bool) -> DeviceInfo {
        DeviceInfo {
            name: name.into(),
            platform: String::new(),
            driver: String::new(),
            is_gpu,
            compute_units: 1,
            max_group_size: 64,
            local_memory_bytes: 0,
            memory_bytes: 0,
            max_buffer_bytes: 0,
            unified_memory: true,
            maps_in_place: true,
            driver_traits: DriverTraits::default(),
            shape: KernelShape::Rows,
        }
    }

    #[test]
    fn auto_prefers_a_gpu_and_names_match_in_any_case() {
        let (cpu, gpu) = (device("pthread", false), device("Mali-G610", true));
        assert_eq!(pick(&[&cpu, &gpu], "auto"), Some(1));
        assert_eq!(pick(&[&cpu], "auto"), Some(0));
        assert_eq!(pick(&[&cpu], "gpu"), None);
        assert_eq!(pick(&[&gpu, &cpu], "CPU"), Some(1));
        assert_eq!(pick(&[&cpu, &gpu], "mali"), Some(1));
        assert_eq!(pick(&[&cpu, &gpu], "intel"), None);
    }
}
