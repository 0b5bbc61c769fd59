pub type Result<T, E = Error> = std::result::Result<T, E>;

const INSTALL_A_DRIVER: &str = "install the driver for this machine's GPU (Intel: \
    intel-opencl-icd; Mali: libmali, or mesa-opencl-icd with RUSTICL_ENABLE=panfrost), or \
    pocl-opencl-icd to run on the CPU";

/// Every message names the cause and, where there is one, the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no OpenCL device was found: {INSTALL_A_DRIVER}")]
    NoDevice,
    #[error(
        "no OpenCL device matches \"{wanted}\": use auto, gpu, cpu or part of one of {found:?}"
    )]
    NoSuchDevice { wanted: String, found: Vec<String> },
    #[error(
        "{device} cannot hold {needed_bytes} bytes (its limit is {limit_bytes}): scale the video down"
    )]
    TooLarge {
        device: String,
        needed_bytes: u64,
        limit_bytes: u64,
    },
    /// An image or a setting that the algorithm cannot take.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "the OpenCL driver cannot compile {program}: update it, or choose another device\n{log}"
    )]
    Compile { program: String, log: String },
    /// A launch that does not fit its kernel: a fault in this crate.
    #[error("kernel {kernel}: {fault}")]
    Launch { kernel: String, fault: String },
    /// The driver failed. The next [`Device::open`](crate::Device::open) makes a fresh context.
    #[error("the OpenCL driver failed in {0}: restart the pipeline, and see dmesg if it recurs")]
    Driver(String),
}

impl From<ocl::core::Error> for Error {
    fn from(error: ocl::core::Error) -> Self {
        // The library's text is a banner of many lines.
        let text = error.to_string();
        let facts = text.lines().filter_map(|line| {
            line.strip_prefix("Error executing function: ")
                .or_else(|| line.strip_prefix("Status error code: "))
        });
        let facts = facts.map(str::trim).collect::<Vec<_>>().join(": ");
        Self::Driver(if facts.is_empty() { text } else { facts })
    }
}
