//! Finds the sizes and the ends of the pictures in a JPEG stream, however it is cut into buffers.
//! `jpegparse` would, but before GStreamer 1.24 it is unranked and drops pictures that decode.

const START_OF_IMAGE: [u8; 3] = [0xff, 0xd8, 0xff];
const END_OF_IMAGE: u8 = 0xd9;
/// A segment's length and, in a frame header, the precision, the height and the width.
const HEADER_BYTES: usize = 7;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Found {
    /// Width and height of the largest picture that began.
    pub(super) size: Option<(u32, u32)>,
    pub(super) has_end: bool,
}

#[derive(Default)]
pub(super) enum Scanner {
    #[default]
    Data,
    Marker,
    Segment {
        is_frame_header: bool,
        header: [u8; HEADER_BYTES],
        read: usize,
    },
}

impl Scanner {
    pub(super) fn scan(&mut self, mut bytes: &[u8]) -> Found {
        // The picture before may have been cut off inside a segment.
        if bytes.starts_with(&START_OF_IMAGE) {
            *self = Self::Data;
        }
        let mut found = Found::default();
        while let Some((&byte, rest)) = bytes.split_first() {
            match self {
                Self::Data => {
                    let Some(at) = bytes.iter().position(|byte| *byte == 0xff) else {
                        break;
                    };
                    (*self, bytes) = (Self::Marker, &bytes[at + 1..]);
                    continue;
                }
                Self::Marker => {
                    found.has_end |= byte == END_OF_IMAGE;
                    *self = Self::after_marker(byte);
                }
                Self::Segment {
                    is_frame_header,
                    header,
                    read,
                } => {
                    if let Some(slot) = header.get_mut(*read) {
                        *slot = byte;
                    }
                    *read += 1;
                    let number =
                        |at: usize| u32::from(u16::from_be_bytes([header[at], header[at + 1]]));
                    if *is_frame_header && *read == HEADER_BYTES {
                        let sizes = found.size.into_iter().chain([(number(5), number(3))]);
                        found.size = sizes.max_by_key(|(width, height)| width * height);
                    }
                    if *read >= number(0).max(2) as usize {
                        *self = Self::Data;
                    }
                }
            }
            bytes = rest;
        }
        found
    }

    fn after_marker(code: u8) -> Self {
        match code {
            0xff => Self::Marker,
            // A stuffed byte, or a marker with no segment.
            0x00..=0xbf | 0xd0..=0xd9 => Self::Data,
            _ => Self::Segment {
                is_frame_header: matches!(code, 0xc0..=0xcf) && !matches!(code, 0xc4 | 0xc8 | 0xcc),
                header: [0; HEADER_BYTES],
                read: 0,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn picture(width: u16, height: u16, thumbnail: &[u8]) -> Vec<u8> {
        let mut jpeg = Vec::new();
        let mut encoder = jpeg_encoder::Encoder::new(&mut jpeg, 90);
        encoder.add_app_segment(1, thumbnail.into()).unwrap();
        let noise = (0..u32::from(width * height)).map(|at| (at * at % 251) as u8);
        let luma = jpeg_encoder::ColorType::Luma;
        (encoder.encode(&Vec::from_iter(noise), width, height, luma)).unwrap();
        jpeg
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn one_size_and_one_end_are_found_past_a_thumbnail(
            width in 1..40u16, height in 1..40u16, piece in 30..900usize,
        ) {
            let jpeg = picture(width, height, &picture(48, 48, &[]));
            let mut scanner = Scanner::default();
            let found = Vec::from_iter(jpeg.chunks(piece).map(|piece| scanner.scan(piece)));
            let sizes = Vec::from_iter(found.iter().filter_map(|found| found.size));
            prop_assert_eq!(sizes, [(width.into(), height.into())]);
            prop_assert_eq!(found.iter().position(|found| found.has_end), Some(found.len() - 1));
        }

        #[test]
        fn no_bytes_hide_the_next_picture(junk in prop::collection::vec(0xbe..=0xffu8, 0..40)) {
            let mut scanner = Scanner::default();
            scanner.scan(&junk);
            prop_assert_eq!(scanner.scan(&picture(8, 4, &[])).size, Some((8, 4)));
        }
    }
}
