//! Frames on disk, so that other parameters can be tried without decoding, flow or a device.
//!
//! It is a cache for this build on this machine, not a format to keep. A detector's boxes are left
//! out.

use std::io::{self, BufRead, Read, Write};

use bytemuck::{Pod, Zeroable};

use crate::grid::Grid;
use crate::{Cell, CellFrame, Colour};

const MAGIC: [u8; 8] = *b"fscells1";

/// What stands before a frame's cells and colours.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    time_s: f64,
    step_s: f32,
    shift_px: [i32; 2],
    unused: u32,
}

pub struct Writer<W>(W);

impl<W: Write> Writer<W> {
    /// For a picture of this width and height.
    pub fn new(mut out: W, picture: [usize; 2]) -> io::Result<Self> {
        out.write_all(&MAGIC)?;
        out.write_all(bytemuck::bytes_of(&picture.map(|side| side as u16)))?;
        Ok(Self(out))
    }

    /// `time_s` is the frame's place in its video.
    pub fn write(&mut self, time_s: f64, frame: &CellFrame) -> io::Result<()> {
        let head = Head {
            time_s,
            step_s: frame.step_s,
            shift_px: frame.shift_px,
            unused: 0,
        };
        self.0.write_all(bytemuck::bytes_of(&head))?;
        self.0.write_all(bytemuck::cast_slice(frame.cells))?;
        self.0.write_all(bytemuck::cast_slice(frame.colours))?;
        self.0.flush()
    }
}

pub struct Reader<R> {
    input: R,
    picture: [usize; 2],
    cells: Vec<Cell>,
    colours: Vec<Colour>,
}

fn read<T: Pod>(input: &mut impl Read) -> io::Result<T> {
    let mut value = T::zeroed();
    input.read_exact(bytemuck::bytes_of_mut(&mut value))?;
    Ok(value)
}

impl<R: BufRead> Reader<R> {
    pub fn new(mut input: R) -> io::Result<Self> {
        if read::<[u8; 8]>(&mut input)? != MAGIC {
            return Err(io::Error::other(
                "it is no recording of this version's cells",
            ));
        }
        let picture = read::<[u16; 2]>(&mut input)?.map(usize::from);
        let cells = Grid::new(picture).len();
        Ok(Self {
            input,
            picture,
            cells: vec![Cell::default(); cells],
            colours: vec![Colour::default(); cells],
        })
    }

    pub fn picture(&self) -> [usize; 2] {
        self.picture
    }

    /// The next frame and its time, or `None` at the end.
    pub fn read(&mut self) -> io::Result<Option<(f64, CellFrame<'_>)>> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let head: Head = read(&mut self.input)?;
        self.input
            .read_exact(bytemuck::cast_slice_mut(&mut self.cells))?;
        self.input
            .read_exact(bytemuck::cast_slice_mut(&mut self.colours))?;
        let frame = CellFrame {
            cells: &self.cells,
            colours: &self.colours,
            shift_px: head.shift_px,
            step_s: head.step_s,
            boxes: None,
        };
        Ok(Some((head.time_s, frame)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{PICTURE, Sketch, walker};

    #[test]
    fn a_frame_comes_back_as_it_was_and_a_cut_file_is_an_error() {
        let sketch = Sketch::new().body(walker(100.0, 160.0), 60, [9.0, 0.0]);
        let mut bytes = Vec::new();
        Writer::new(&mut bytes, PICTURE)
            .unwrap()
            .write(2.5, &sketch.frame())
            .unwrap();

        let mut reader = Reader::new(&bytes[..]).unwrap();
        let (time_s, frame) = reader.read().unwrap().unwrap();
        assert_eq!(time_s, 2.5);
        assert_eq!(
            (frame.cells, frame.colours),
            (&sketch.cells[..], &sketch.colours[..])
        );
        assert!(reader.read().unwrap().is_none());
        assert!(
            Reader::new(&bytes[..bytes.len() - 1])
                .unwrap()
                .read()
                .is_err()
        );
        assert!(Reader::new(&bytes[1..]).is_err());
    }
}
