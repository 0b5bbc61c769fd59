//! Which certificates an `rtsps` or `https` camera may show.
//!
//! `rtspsrc` and `souphttpsrc` both take a `GTlsDatabase`, and ask it during the handshake, before
//! a password is sent.

use std::path::Path;
use std::sync::OnceLock;

use gio::prelude::*;
use gio::{TlsCertificate, TlsCertificateFlags, TlsDatabase, ffi};
use gst::glib::subclass::prelude::*;
use gst::glib::translate::*;
use gst::glib::{self, ffi::GError};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::config::{Camera, Fingerprint};
use crate::pipeline::Failure;

/// Debian's file of all public authorities is a fifth of this.
const MAX_CA_FILE_BYTES: u64 = 1 << 20;

glib::wrapper! {
    pub(super) struct Trust(ObjectSubclass<Verifier>) @extends TlsDatabase;
}

enum Policy {
    /// This certificate alone, whatever its names and dates.
    Pinned(Fingerprint),
    Signed(TlsDatabase),
}

impl Trust {
    pub(super) fn new(camera: &Camera) -> Result<Self, Failure> {
        let backend = gio::TlsBackend::default();
        let policy = match (camera.fingerprint, &camera.ca_file) {
            (Some(fingerprint), _) => Policy::Pinned(fingerprint),
            (None, Some(path)) => Policy::Signed(authorities(path).map_err(Failure::camera)?),
            (None, None) if !backend.supports_tls() => {
                return Err(Failure::camera("TLS is missing; install glib-networking"));
            }
            (None, None) => Policy::Signed(backend.default_database()),
        };
        let trust: Self = glib::Object::new();
        let _ = trust.imp().policy.set(policy);
        Ok(trust)
    }

    /// Why a certificate was refused, and how to accept it.
    pub(super) fn refusal(&self) -> Option<String> {
        self.imp().refusal.lock().clone()
    }
}

pub(in crate::pipeline) fn authorities(path: &Path) -> Result<TlsDatabase, String> {
    let fail = |cause: &dyn std::fmt::Display| format!("{}: {cause}", path.display());
    let found = path.metadata().map_err(|cause| fail(&cause))?;
    if !found.is_file() {
        return Err(fail(&"it is not a regular file"));
    }
    if found.len() > MAX_CA_FILE_BYTES {
        let limit = MAX_CA_FILE_BYTES >> 20;
        return Err(fail(&format!("it is over the limit of {limit} MiB")));
    }
    // The database reads its file late, and takes one without certificates in silence.
    match TlsCertificate::list_new_from_file(path) {
        Ok(found) if found.is_empty() => Err(fail(&"it holds no certificate in PEM form")),
        Ok(_) => gio::TlsFileDatabase::new(path)
            .map(Cast::upcast)
            .map_err(|cause| fail(&cause)),
        Err(cause) => Err(fail(&cause)),
    }
}

#[derive(Default)]
pub(super) struct Verifier {
    policy: OnceLock<Policy>,
    refusal: Mutex<Option<String>>,
}

// SAFETY: GIO documents that a `GTlsDatabase` may be used from several threads at once.
unsafe impl Send for Policy {}
// SAFETY: as above.
unsafe impl Sync for Policy {}

impl Verifier {
    /// No flags mean that the chain is accepted.
    fn verify(
        &self,
        chain: &TlsCertificate,
        host: Option<&gio::SocketConnectable>,
    ) -> TlsCertificateFlags {
        let (Some(der), Some(policy)) = (chain.certificate(), self.policy.get()) else {
            return TlsCertificateFlags::GENERIC_ERROR;
        };
        let shown = Fingerprint(Sha256::digest(&der[..]).into());
        let faults = match policy {
            Policy::Pinned(wanted) if *wanted == shown => TlsCertificateFlags::empty(),
            Policy::Pinned(_) => TlsCertificateFlags::UNKNOWN_CA,
            Policy::Signed(authorities) => authorities
                .verify_chain(
                    chain,
                    gio::TLS_DATABASE_PURPOSE_AUTHENTICATE_SERVER,
                    host,
                    gio::TlsInteraction::NONE,
                    gio::TlsDatabaseVerifyFlags::NONE,
                    gio::Cancellable::NONE,
                )
                .unwrap_or(TlsCertificateFlags::GENERIC_ERROR),
        };
        if !faults.is_empty() {
            let cause = match policy {
                Policy::Pinned(_) => "is not the one that fingerprint names",
                _ if faults.contains(TlsCertificateFlags::UNKNOWN_CA) => {
                    "is signed by no trusted authority"
                }
                _ if faults.contains(TlsCertificateFlags::BAD_IDENTITY) => {
                    "is for another host name"
                }
                _ => "has expired or is not valid",
            };
            *self.refusal.lock() = Some(format!(
                "its certificate {cause}; if it is this camera's own, set fingerprint = \"{shown}\""
            ));
        }
        faults
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Verifier {
    const NAME: &'static str = "FlowsentryTrust";
    type Type = Trust;
    type ParentType = TlsDatabase;
}

impl ObjectImpl for Verifier {}

// SAFETY: it fills one slot of the class with a function of the slot's signature. The bindings have
// no safe way to derive from `GTlsDatabase`.
unsafe impl IsSubclassable<Verifier> for TlsDatabase {
    fn class_init(class: &mut glib::Class<Self>) {
        Self::parent_class_init::<Verifier>(class);
        class.as_mut().verify_chain = Some(verify_chain);
    }
}

unsafe extern "C" fn verify_chain(
    database: *mut ffi::GTlsDatabase,
    chain: *mut ffi::GTlsCertificate,
    _purpose: *const std::ffi::c_char,
    host: *mut ffi::GSocketConnectable,
    _interaction: *mut ffi::GTlsInteraction,
    _flags: ffi::GTlsDatabaseVerifyFlags,
    _cancellable: *mut ffi::GCancellable,
    _error: *mut *mut GError,
) -> ffi::GTlsCertificateFlags {
    // SAFETY: GIO lends valid objects for the length of the call; only `host` may be null.
    let (database, chain, host): (TlsDatabase, TlsCertificate, Option<gio::SocketConnectable>) = unsafe {
        (
            from_glib_none(database),
            from_glib_none(chain),
            from_glib_none(host),
        )
    };
    let verify = |trust: &Trust| trust.imp().verify(&chain, host.as_ref());
    let faults = database
        .downcast_ref()
        .map_or(TlsCertificateFlags::GENERIC_ERROR, verify);
    faults.into_glib()
}
