//! The form in which every schema is made, for `flowsentry schema` and for the API's own file.

use std::collections::BTreeMap;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

/// For what is read. What is written needs `for_serialize`.
pub(crate) fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify))
}

/// Puts a schema into the plain forms that validators and client generators agree on.
fn simplify(schema: &mut Schema) {
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let mut merged = schema.as_value().clone();
        match variants.iter().all(|variant| variant["type"] == "string") {
            true => merge_words(&mut merged, &variants),
            false => merge_objects(&mut merged, &variants),
        }
        *schema = merged.try_into().unwrap_or_default();
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, value| match keyword.as_str() {
            // Such a default only stands for a key that was left out.
            "default" | "description" => !value.is_null() && value != "",
            // The others are Rust's types of number.
            "format" => value == "date-time" || value == "uuid",
            _ => true,
        });
    }
}

/// An enum whose variants have doc comments is a union, of which generators make no enum.
fn merge_words(schema: &mut Value, variants: &[Value]) {
    let mut words = Vec::new();
    let mut text = schema["description"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    for variant in variants {
        words.extend(variant["enum"].as_array().into_iter().flatten());
        words.extend(variant.get("const"));
        if let (Some(word), Some(meaning)) =
            (variant["const"].as_str(), variant["description"].as_str())
        {
            text += &format!("\n- `{word}`: {meaning}");
        }
    }
    (schema["type"], schema["enum"]) = ("string".into(), json!(words));
    schema["description"] = text.trim().into();
}

/// A flattened enum is a union too, beside which generators drop the struct's own fields.
fn merge_objects(schema: &mut Value, variants: &[Value]) {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for variant in variants {
        for (key, field) in variant["properties"].as_object().into_iter().flatten() {
            fields.entry(key).or_default().push(field);
        }
    }
    for (key, mut forms) in fields {
        if let Some(required) = schema["required"].as_array_mut() {
            required.extend((forms.len() == variants.len()).then(|| json!(key)));
        }
        forms.dedup();
        schema["properties"][key] = match forms[..] {
            [form] => form.clone(),
            _ => json!({ "oneOf": forms }),
        };
    }
}
