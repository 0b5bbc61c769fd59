//! Lets kernels read a DMA-BUF, such as a hardware decoder's frame, where it lies.

use std::ffi::{c_int, c_void};
use std::fs::{File, Metadata};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::ptr::{null, null_mut};

use ocl::core;
use ocl::ffi::{cl_command_queue, cl_context, cl_event, cl_int, cl_mem};

use super::allocation::Allocation;
use super::choice::ImportExtension;
use super::queues::Use;
use super::{Buffer, Device};
use crate::{Error, Result};

/// More than a decoder's pool has. The least recently used goes first.
const MAX_IMPORTS: usize = 48;
/// Above the descriptors that a process hands out in turn, and below the usual limit of 1024.
const FIRST_GIVEN_FD: c_int = 512;

const CL_MEM_READ_ONLY: u64 = 1 << 2;
const CL_IMPORT_TYPE_ARM: isize = 0x40b2;
const CL_IMPORT_TYPE_DMA_BUF_ARM: isize = 0x40b4;
const CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR: u64 = 0x2067;

type ImportArm =
    unsafe extern "C" fn(cl_context, u64, *const isize, *mut c_int, usize, *mut cl_int) -> cl_mem;
type CreateWithProperties =
    unsafe extern "C" fn(cl_context, *const u64, u64, usize, *mut c_void, *mut cl_int) -> cl_mem;
type Transfer = unsafe extern "C" fn(
    cl_command_queue,
    u32,
    *const cl_mem,
    u32,
    *const cl_event,
    *mut cl_event,
) -> cl_int;

/// The DMA-BUFs of one stream, each imported once.
pub(crate) struct DmaBufs {
    device: Device,
    /// Gone once the driver has refused one.
    functions: Option<Functions>,
    /// In the order in which they were last used.
    imports: Vec<Import>,
}

#[derive(Clone, Copy)]
enum Functions {
    Arm(ImportArm),
    Khronos {
        create: CreateWithProperties,
        /// Early versions of Intel's runtime have neither.
        acquire: Option<Transfer>,
        release: Option<Transfer>,
    },
}

/// A DMA-BUF that the device knows.
pub(crate) struct Imported {
    buffer: Buffer<u8>,
    functions: Functions,
}

struct Import {
    buffer: Buffer<u8>,
    /// Dropped after the buffer.
    descriptors: Descriptors,
}

struct Descriptors {
    /// Keeps the DMA-BUF, so that no other gets its inode.
    own: File,
    identity: (u64, u64),
    /// The duplicate that Khronos's extension was given.
    given: Option<RawFd>,
}

impl DmaBufs {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            functions: Functions::of(device),
            imports: Vec::new(),
        }
    }

    /// `None` if the driver cannot import `fd`, or it is shorter than `bytes`.
    pub fn import(&mut self, fd: BorrowedFd, bytes: usize) -> Option<Imported> {
        let functions = self.functions?;
        match self.find_or_create(functions, fd) {
            Ok(buffer) => (buffer.len() >= bytes).then_some(Imported { buffer, functions }),
            Err(error) => {
                log::warn!(
                    "the decoder's frames cannot be imported, so the CPU copies them: {error}"
                );
                (self.functions, self.imports) = (None, Vec::new());
                None
            }
        }
    }

    fn find_or_create(
        &mut self,
        functions: Functions,
        fd: BorrowedFd,
    ) -> std::io::Result<Buffer<u8>> {
        let own = File::from(fd.try_clone_to_owned()?);
        let metadata = own.metadata()?;
        // Before Linux 5.3 all DMA-BUFs share one empty inode, and cannot be told apart.
        if metadata.len() == 0 {
            return Err(std::io::Error::other("Linux 5.3 or later is needed"));
        }
        let is_same = |import: &Import| import.descriptors.identity == identity(&metadata);
        let import = match self.imports.iter().position(is_same) {
            Some(index) => self.imports.remove(index),
            None => self.create(functions, own, &metadata)?,
        };
        let buffer = import.buffer.clone();
        self.imports.push(import);
        if self.imports.len() > MAX_IMPORTS {
            self.imports.remove(0);
        }
        Ok(buffer)
    }

    fn create(
        &self,
        functions: Functions,
        own: File,
        metadata: &Metadata,
    ) -> std::io::Result<Import> {
        let (context, bytes) = (self.device.context.raw.as_ptr(), metadata.len() as usize);
        let mut descriptors = Descriptors {
            own,
            identity: identity(metadata),
            given: None,
        };
        let (mut fd, mut status) = (descriptors.own.as_raw_fd(), 0);
        // SAFETY: the arguments are those that each extension specifies, and `fd` is open.
        let raw = unsafe {
            match functions {
                Functions::Arm(import) => {
                    let kind = [CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM, 0];
                    import(
                        context,
                        CL_MEM_READ_ONLY,
                        kind.as_ptr(),
                        &mut fd,
                        bytes,
                        &mut status,
                    )
                }
                Functions::Khronos { create, .. } => {
                    let given = libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, FIRST_GIVEN_FD);
                    if given < 0 {
                        return Err(std::io::Error::last_os_error());
                    }
                    descriptors.given = Some(given);
                    let handle = [CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR, given as u64, 0];
                    create(
                        context,
                        handle.as_ptr(),
                        CL_MEM_READ_ONLY,
                        bytes,
                        null_mut(),
                        &mut status,
                    )
                }
            }
        };
        if raw.is_null() {
            return Err(std::io::Error::other(format!("OpenCL status {status}")));
        }
        // SAFETY: the driver has just made it, and nobody else owns it.
        let raw = unsafe { core::Mem::from_raw_create_ptr(raw) };
        Ok(Import {
            buffer: Buffer::of(Allocation::new(&self.device, raw, bytes)),
            descriptors,
        })
    }
}

impl Imported {
    /// Enqueues `read` and waits for it, so that the owner of the DMA-BUF may write it again.
    pub fn read<T>(self, read: impl FnOnce(&Buffer<u8>) -> Result<T>) -> Result<T> {
        let [acquire, release] = match self.functions {
            Functions::Arm(_) => [None; 2],
            Functions::Khronos {
                acquire, release, ..
            } => [acquire, release],
        };
        self.transfer(acquire)?;
        let result = read(&self.buffer);
        self.transfer(release)?;
        (self.buffer.device()).wait_until_idle(&self.buffer.allocation.users)?;
        result
    }

    fn transfer(&self, function: Option<Transfer>) -> Result<()> {
        let (Some(function), allocation) = (function, &self.buffer.allocation) else {
            return Ok(());
        };
        let mut status = 0;
        allocation
            .device
            .enqueue(&mut [(&allocation.users, Use::Read)], |queue| {
                // SAFETY: the list is one live object, and there are no events.
                status = unsafe {
                    function(
                        queue.as_ptr(),
                        1,
                        &allocation.raw.as_ptr(),
                        0,
                        null(),
                        null_mut(),
                    )
                };
                Ok(())
            })?;
        match status {
            0 => Ok(()),
            _ => Err(Error::Driver(format!(
                "handing over a DMA-BUF: status {status}"
            ))),
        }
    }
}

impl Functions {
    fn of(device: &Device) -> Option<Self> {
        let platform = device.context.platform.as_ptr();
        // SAFETY: each name is cast to the type that its specification declares, or is null.
        unsafe {
            use std::mem::transmute;
            let find = |name: &std::ffi::CStr| {
                ocl::ffi::clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr())
            };
            let transfer = |name| transmute::<*mut c_void, Option<Transfer>>(find(name));
            Some(match device.info().driver_traits.imports? {
                ImportExtension::Arm => Self::Arm(transmute::<*mut c_void, Option<ImportArm>>(
                    find(c"clImportMemoryARM"),
                )?),
                ImportExtension::Khronos => Self::Khronos {
                    // Of OpenCL 3.0, so an older loader lacks it and it cannot be linked.
                    create: transmute::<*mut c_void, Option<CreateWithProperties>>(libc::dlsym(
                        libc::RTLD_DEFAULT,
                        c"clCreateBufferWithProperties".as_ptr(),
                    ))?,
                    acquire: transfer(c"clEnqueueAcquireExternalMemObjectsKHR"),
                    release: transfer(c"clEnqueueReleaseExternalMemObjectsKHR"),
                },
            })
        }
    }
}

impl Drop for Descriptors {
    /// By the specification the driver closes the descriptor that it was given, but not after a
    /// refusal, and not every driver does.
    fn drop(&mut self) {
        // SAFETY: the file is only asked what it is, and is closed only if it is still ours.
        let Some(given) = self.given.map(|fd| unsafe { File::from_raw_fd(fd) }) else {
            return;
        };
        if !(given.metadata()).is_ok_and(|metadata| identity(&metadata) == self.identity) {
            let _ = given.into_raw_fd();
        }
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
