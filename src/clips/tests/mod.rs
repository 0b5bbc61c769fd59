mod cutting;
mod files;

use serde_json::Value;

use crate::config::Clips;

fn settings(table: Value) -> Clips {
    crate::pipeline::init().unwrap();
    serde_json::from_value(table).unwrap()
}
