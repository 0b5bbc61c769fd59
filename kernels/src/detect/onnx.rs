//! The parts of an ONNX file that are read. The tags are those of `onnx.proto`.

use prost::Message;
use prost::bytes::Bytes;

const FLOAT: i32 = 1;
const INT64: i32 = 7;
const EXTERNAL: i32 = 1;

#[derive(Message)]
pub(super) struct Model {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
}

#[derive(Message)]
pub(super) struct Graph {
    /// Each comes after those that it reads.
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<ValueInfo>,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    int: i64,
    #[prost(bytes = "bytes", tag = "4")]
    text: Bytes,
    #[prost(message, optional, boxed, tag = "5")]
    pub tensor: Option<Box<Tensor>>,
    #[prost(int64, repeated, tag = "8")]
    ints: Vec<i64>,
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(float, repeated, tag = "4")]
    float_data: Vec<f32>,
    #[prost(int64, repeated, tag = "7")]
    int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "9")]
    raw_data: Bytes,
    #[prost(int32, tag = "14")]
    data_location: i32,
}

#[derive(Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    kind: Option<Type>,
}

#[derive(Message)]
struct Type {
    #[prost(message, optional, tag = "1")]
    tensor: Option<TensorType>,
}

#[derive(Message)]
struct TensorType {
    #[prost(message, optional, tag = "2")]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dims: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, tag = "1")]
    length: i64,
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|found| found.name == name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |found| found.int)
    }

    pub fn ints<'a>(&'a self, name: &str, default: &'a [i64]) -> &'a [i64] {
        self.attribute(name).map_or(default, |found| &found.ints)
    }

    pub fn text<'a>(&'a self, name: &str, default: &'a [u8]) -> &'a [u8] {
        self.attribute(name).map_or(default, |found| &found.text)
    }
}

impl Tensor {
    pub fn floats(&self) -> Result<Vec<f32>, &'static str> {
        if self.data_type != FLOAT {
            return Err(
                "its numbers are not 32-bit floats; export the model without quantising it",
            );
        }
        let values = self.values(&self.float_data, f32::from_le_bytes)?;
        match values.iter().all(|value| value.is_finite()) {
            true => Ok(values),
            false => Err("a weight is not a number, so the file is damaged"),
        }
    }

    pub fn ints(&self) -> Result<Vec<i64>, &'static str> {
        match self.data_type {
            INT64 => self.values(&self.int64_data, i64::from_le_bytes),
            _ => Err("its indices are not 64-bit integers"),
        }
    }

    fn values<T: Copy, const BYTES: usize>(
        &self,
        listed: &[T],
        decode: fn([u8; BYTES]) -> T,
    ) -> Result<Vec<T>, &'static str> {
        if self.data_location == EXTERNAL {
            return Err("its weights are in a file of their own; export the model as one file");
        }
        let raw = self
            .raw_data
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| decode(bytes));
        let values = Vec::from_iter(raw.chain(listed.iter().copied()));
        let count = (self.dims.iter()).try_fold(1_i64, |count, &length| count.checked_mul(length));
        match count == Some(values.len() as i64) {
            true => Ok(values),
            false => Err("a tensor's values do not fill its shape, so the file is damaged"),
        }
    }
}

impl ValueInfo {
    /// A length that the file leaves open is 0.
    pub fn dims(&self) -> Vec<i64> {
        let shape = (self.kind.as_ref()).and_then(|kind| kind.tensor.as_ref()?.shape.as_ref());
        let dims = shape.into_iter().flat_map(|shape| &shape.dims);
        dims.map(|dim| dim.length).collect()
    }
}
