//! Filters as the matrices that the kernels read: a row of biases, then a row for each input.

use super::model::{Convolution, Filter, Head, Operand};

/// The columns that `decode` sums at once.
pub(super) const PREDICTOR_LANES: usize = 8;

/// All matrices of a network, for one buffer.
#[derive(Default)]
pub(super) struct Weights(pub Vec<f32>);

/// How a kernel walks through a matrix.
#[derive(Clone, Copy)]
pub(super) struct Order {
    /// A source's channels are padded to a multiple of this.
    pub depth: usize,
    /// The matrix is cut into strips of so many columns, which are stored one after another.
    pub strip: Option<usize>,
}

/// A column's filter and its output there; none for padding.
type Column<'a> = Option<(&'a Filter, usize)>;

impl Weights {
    /// Gives the index of the matrix. Its rows go by source, then by tap, then by channel.
    pub fn add_dense(&mut self, of: &Convolution, sources: &[Operand], order: Order) -> usize {
        let channels = Vec::from_iter(sources.iter().map(|source| source.channels));
        let rows = rows(&channels, of.side * of.side, order.depth);
        self.add(&rows, &columns(of), order.strip)
    }

    /// Its rows are the taps.
    pub fn add_depthwise(&mut self, of: &Convolution, order: Order) -> usize {
        self.add(&rows(&[1], of.side * of.side, 1), &columns(of), order.strip)
    }

    /// Gives the matrix of box and objectness, and that of the classes.
    pub fn add_head(&mut self, head: &Head) -> [usize; 2] {
        let parts = [&[&head.boxes, &head.objectness][..], &[&head.classes]];
        parts.map(|predictors| {
            let mut columns = Vec::from_iter(predictors.iter().flat_map(|it| outputs(&it.filter)));
            columns.resize(columns.len().next_multiple_of(PREDICTOR_LANES), None);
            let rows = rows(&[predictors[0].source.channels], 1, PREDICTOR_LANES);
            self.add(&rows, &columns, Some(PREDICTOR_LANES))
        })
    }

    /// `rows` has the index of each row's weight among those of one output.
    fn add(&mut self, rows: &[Option<usize>], columns: &[Column], strip: Option<usize>) -> usize {
        let first = self.0.len();
        for strip in columns.chunks(strip.unwrap_or(columns.len())) {
            let bias = |column: &Column| column.map_or(0.0, |(of, output)| of.biases[output]);
            self.0.extend(strip.iter().map(bias));
            for row in rows {
                self.0.extend(strip.iter().map(|column| {
                    column.zip(*row).map_or(0.0, |((of, output), index)| {
                        of.weights[output * (of.weights.len() / of.outputs()) + index]
                    })
                }));
            }
        }
        first
    }
}

fn rows(sources: &[usize], taps: usize, depth: usize) -> Vec<Option<usize>> {
    let (mut rows, mut before) = (Vec::new(), 0);
    for &channels in sources {
        for tap in 0..taps {
            let index = |channel| (channel < channels).then(|| (before + channel) * taps + tap);
            rows.extend((0..channels.next_multiple_of(depth)).map(index));
        }
        before += channels;
    }
    rows
}

fn columns(convolution: &Convolution) -> Vec<Column<'_>> {
    let padded = convolution.filters.iter().flat_map(|filter| {
        (outputs(filter).chain(std::iter::repeat(None))).take(filter.padded_outputs())
    });
    padded.collect()
}

fn outputs(filter: &Filter) -> impl Iterator<Item = Column<'_>> {
    (0..filter.outputs()).map(move |output| Some((filter, output)))
}
