//! Where the layers' results lie in the one buffer that holds them all.

use super::model::{MAX_CHANNELS, Model};

/// The buffer begins with a cell of zeros, which is read for every cell outside a tensor.
const ZERO_CELL: usize = MAX_CHANNELS;

pub(super) struct Arena {
    /// The first value of each layer's result; none if nothing reads it.
    pub firsts: Vec<Option<usize>>,
    pub len: usize,
}

impl Arena {
    /// For the largest input, and so for every smaller one. A result takes the first gap that
    /// holds it, and leaves it after its last reader.
    pub fn plan(model: &Model) -> Self {
        let count = model.layers.len();
        let mut last_readers = vec![None; count];
        for layer in model.heads.iter().flat_map(|head| head.reads()) {
            last_readers[layer] = Some(count);
        }
        for (index, layer) in model.layers.iter().enumerate().rev() {
            if last_readers[index].is_some() {
                layer
                    .reads()
                    .for_each(|read| _ = last_readers[read].get_or_insert(index));
            }
        }

        let mut len = ZERO_CELL;
        // The start, the end and the last reader of each, in the order of their starts.
        let mut live: Vec<[usize; 3]> = Vec::new();
        let firsts = model.layers.iter().enumerate().map(|(index, layer)| {
            let last_reader = last_readers[index]?;
            let values = model.input.cells(layer.cell_px, layer.cell_px).area() * layer.channels;
            live.retain(|&[.., last_reader]| last_reader >= index);
            let (mut first, mut place) = (ZERO_CELL, 0);
            while let Some(&[_, end, _]) = live.get(place).filter(|next| next[0] < first + values) {
                (first, place) = (end, place + 1);
            }
            live.insert(place, [first, first + values, last_reader]);
            len = len.max(first + values);
            Some(first)
        });
        let firsts = firsts.collect();
        Self { firsts, len }
    }
}
