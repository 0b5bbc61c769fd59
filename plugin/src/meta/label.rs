//! A class's name as the records of a meta hold it.

use std::ffi::CStr;

use bytemuck::{Pod, Zeroable};
use serde::{Serialize, Serializer};

/// The room in a record, with the NUL that ends the text.
const BYTES: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Label([u8; BYTES]);

impl Label {
    pub const MAX_BYTES: usize = BYTES - 1;

    /// Longer text is cut.
    pub fn new(text: &str) -> Self {
        let mut field = [0; BYTES];
        let length = text.floor_char_boundary(Self::MAX_BYTES);
        field[..length].copy_from_slice(&text.as_bytes()[..length]);
        Self(field)
    }

    pub fn text(&self) -> Option<&str> {
        let text = CStr::from_bytes_until_nul(&self.0).ok()?.to_str().ok();
        text.filter(|text| !text.is_empty())
    }

    pub fn is_blank(&self) -> bool {
        self.text().is_none()
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.text().serialize(out)
    }
}
