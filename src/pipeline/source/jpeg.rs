//! Whole JPEG pictures and their sizes, from a stream that is cut into buffers in any way.
//! `jpegparse` is for this, but before GStreamer 1.24 it has no rank and is not to be relied on.

const START_OF_IMAGE: [u8; 3] = [0xff, 0xd8, 0xff];
const END_OF_IMAGE: u8 = 0xd9;
/// A segment's length and, in a frame header, the precision, the height and the width.
const HEADER_BYTES: usize = 7;

type Size = (u32, u32);

/// Joins the pieces in which a single picture comes over HTTP. A decoder would take each for a
/// picture.
#[derive(Default)]
pub(super) struct Assembler {
    scanner: Scanner,
    /// The first piece of a picture that has not ended, for its times, and all its bytes so far.
    open: Option<(gst::Buffer, Vec<u8>)>,
}

impl Assembler {
    /// Gives the size of a picture that begins in `piece`, and a picture that is now whole.
    pub(super) fn push(&mut self, piece: gst::Buffer) -> (Option<Size>, Option<gst::Buffer>) {
        let Ok(bytes) = piece.map_readable() else {
            return (None, None);
        };
        let found = self.scanner.scan(&bytes);
        // Some cameras leave out the end marker.
        let unmarked = self.open.take_if(|_| bytes.starts_with(&START_OF_IMAGE));
        if self.open.is_none() && found.has_end {
            return (found.size, Some(piece.clone()));
        }
        let (_, open) = self.open.get_or_insert_with(|| (piece.clone(), Vec::new()));
        open.extend_from_slice(&bytes);
        let whole = self.open.take_if(|_| found.has_end).or(unmarked);
        let picture = whole.map(|(mut first, bytes)| {
            (first.make_mut()).replace_all_memory(gst::Memory::from_mut_slice(bytes));
            first
        });
        (found.size, picture)
    }
}

#[derive(Default)]
struct Found {
    /// Width and height of the largest picture that began.
    size: Option<Size>,
    has_end: bool,
}

#[derive(Default)]
enum Scanner {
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
    fn scan(&mut self, mut bytes: &[u8]) -> Found {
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

    fn assemble<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Size>, Vec<Vec<u8>>) {
        gst::init().unwrap();
        let (mut assembler, mut sizes, mut pictures) = (Assembler::default(), vec![], vec![]);
        for piece in pieces {
            let (size, picture) = assembler.push(gst::Buffer::from_slice(piece.to_vec()));
            sizes.extend(size);
            pictures.extend(picture.map(|it| it.map_readable().unwrap().to_vec()));
        }
        (sizes, pictures)
    }

    #[test]
    fn a_picture_without_an_end_marker_ends_at_the_next() {
        let jpeg = picture(8, 8, &[]);
        let unmarked = &jpeg[..jpeg.len() - 2];
        assert_eq!(assemble([unmarked; 3]).1, [unmarked; 2]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn pieces_give_one_picture_and_its_own_size_not_its_thumbnails(
            width in 1..40u16, height in 1..40u16, piece in 30..900usize,
        ) {
            let jpeg = picture(width, height, &picture(48, 48, &[]));
            let found = assemble(jpeg.chunks(piece));
            prop_assert_eq!(found, (vec![(width.into(), height.into())], vec![jpeg]));
        }

        #[test]
        fn no_bytes_hide_the_next_picture(junk in prop::collection::vec(0xbe..=0xffu8, 0..40)) {
            let mut scanner = Scanner::default();
            scanner.scan(&junk);
            prop_assert_eq!(scanner.scan(&picture(8, 4, &[])).size, Some((8, 4)));
        }
    }
}
