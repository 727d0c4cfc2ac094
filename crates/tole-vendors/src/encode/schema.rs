//! JSON Schemas in the forms that vendors accept.

use serde_json::{Map, Value, json};

/// Inlining stops here, as references can multiply a schema's size at each level.
const MAX_INLINED: usize = 256;
const MAX_DEPTH: usize = 32;
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// Keywords that Anthropic's constrained decoding rejects.
const UNENFORCEABLE: [&str; 12] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];

/// With an object at the root and no `$schema`, and with references inlined unless they recurse.
pub(crate) fn portable(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.remove("$schema");
    if DEFINITIONS.iter().any(|keyword| root.contains_key(*keyword)) {
        let mut inlined = root.clone();
        inlined.retain(|keyword, _| !DEFINITIONS.contains(&keyword.as_str()));
        if inline(&mut inlined, schema, 0, &mut 0).is_some() {
            root = inlined;
        }
    }
    if root.entry("type").or_insert("object".into()) == "object" {
        root.entry("properties").or_insert(json!({}));
    }
    root.into()
}

/// [`portable`], with objects closed and without the bounds that a grammar cannot enforce.
pub(crate) fn constrainable(schema: &Value) -> Value {
    let mut schema = portable(schema);
    schema.as_object_mut().into_iter().for_each(constrain);
    schema
}

fn constrain(schema: &mut Map<String, Value>) {
    schema.retain(|keyword, _| !UNENFORCEABLE.contains(&keyword.as_str()));
    if let Some(choices) = schema.remove("oneOf") {
        schema.insert("anyOf".into(), choices);
    }
    let is = |name: &str| match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|one| one == name),
        one => one.is_some_and(|one| one == name),
    };
    let (is_object, is_string) = (is("object"), is("string"));
    if is_object {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    if !is_string {
        schema.remove("format");
    }
    subschemas(schema).for_each(constrain);
}

fn inline(
    schema: &mut Map<String, Value>,
    root: &Value,
    depth: usize,
    count: &mut usize,
) -> Option<()> {
    while let Some(reference) = schema.remove("$ref") {
        *count += 1;
        let target = root.pointer(reference.as_str()?.strip_prefix('#')?)?.as_object()?;
        if *count > MAX_INLINED || depth > MAX_DEPTH {
            return None;
        }
        for (keyword, value) in target {
            schema.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    subschemas(schema).try_for_each(|inner| inline(inner, root, depth + 1, count))
}

/// Only these are walked: elsewhere, a key such as `minimum` is a property's name or example data.
fn subschemas(schema: &mut Map<String, Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    let inner = schema.iter_mut().flat_map(|(keyword, value)| match (keyword.as_str(), value) {
        ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
            named.values_mut().collect()
        }
        ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(list)) => {
            list.iter_mut().collect()
        }
        (
            "items"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else",
            one,
        ) => vec![one],
        _ => Vec::new(),
    });
    inner.filter_map(Value::as_object_mut)
}
