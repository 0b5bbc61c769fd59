//! What GStreamer's muxer cannot do to an MP4 file: give it a rotation, and mend a torn end.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// A box begins with its size and its type.
const BOX_HEADER_BYTES: usize = 8;
/// `tkhd` ends with a matrix of nine words, the width and the height.
const MATRIX_FROM_END: usize = 11 * 4;
/// 1 in the matrix's fixed-point numbers.
const ONE: i32 = 1 << 16;

/// Makes players turn the first track by `degrees` clockwise. `None` if `boxes` has no `moov`.
pub(super) fn rotate(boxes: &mut [u8], degrees: u32) -> Option<()> {
    let header = [b"moov", b"trak", b"tkhd"]
        .into_iter()
        .try_fold(boxes, content_of)?;
    let start = header.len().checked_sub(MATRIX_FROM_END)?;
    let (words, _) = header[start..].as_chunks_mut::<4>();
    let [width, height] = [words[9], words[10]].map(i32::from_be_bytes);
    let (cos, sin, x, y) = match degrees {
        90 => (0, ONE, height, 0),
        180 => (-ONE, 0, width, height),
        270 => (0, -ONE, 0, width),
        _ => (ONE, 0, 0, 0),
    };
    words[..8].copy_from_slice(&[cos, sin, 0, -sin, cos, 0, x, y].map(i32::to_be_bytes));
    Some(())
}

fn content_of<'a>(mut boxes: &'a mut [u8], kind: &[u8; 4]) -> Option<&'a mut [u8]> {
    loop {
        let size = u32::from_be_bytes(*boxes.first_chunk()?) as usize;
        let (first, rest) = boxes.split_at_mut_checked(size)?;
        let (header, content) = first.split_at_mut_checked(BOX_HEADER_BYTES)?;
        if header.ends_with(kind) {
            return Some(content);
        }
        boxes = rest;
    }
}

/// How much of the file to keep, or `None` if it ends before its first index and so cannot play.
/// Players put up with torn frames, and refuse a whole file for a torn index. What our muxer did
/// not write is not judged.
pub(super) fn playable_length(file: &File) -> io::Result<Option<u64>> {
    const LARGE_SIZE: u64 = 1;
    let (length, mut start, mut has_index) = (file.metadata()?.len(), 0, false);
    let mut header = [[0; 4]; 2];
    while file.read_exact_at(header.as_flattened_mut(), start).is_ok() {
        let (size, kind) = (u64::from(u32::from_be_bytes(header[0])), &header[1]);
        if size < BOX_HEADER_BYTES as u64 || start + size > length {
            return Ok(match kind {
                b"moof" | b"moov" => has_index.then_some(start),
                b"mdat" if size != LARGE_SIZE => has_index.then_some(length),
                _ => Some(length),
            });
        }
        has_index |= kind == b"moov";
        start += size;
    }
    Ok((has_index || (start == 0 && length > 0)).then_some(length))
}
