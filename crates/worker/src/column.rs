//! Columns from plain values.

use std::sync::Arc;

pub use arrow_array::ArrayRef as Column;
use arrow_array::builder::{ListBuilder, UInt32Builder};
use arrow_array::{BooleanArray, Float64Array, Int64Array, StringArray};
use serde_json::Value;

pub fn text<S: AsRef<str>>(values: impl IntoIterator<Item = S>) -> Column {
    Arc::new(StringArray::from_iter_values(values))
}

pub fn optional_text<S: AsRef<str>>(values: impl IntoIterator<Item = Option<S>>) -> Column {
    Arc::new(StringArray::from_iter(values))
}

/// NaN, the value of an undefined statistic, becomes null.
pub fn float(values: impl IntoIterator<Item = impl Into<Option<f64>>>) -> Column {
    let defined = values.into_iter().map(|value| value.into().filter(|value| !value.is_nan()));
    Arc::new(Float64Array::from_iter(defined))
}

pub fn int(values: impl IntoIterator<Item = impl Into<Option<i64>>>) -> Column {
    Arc::new(Int64Array::from_iter(values.into_iter().map(Into::into)))
}

pub fn count(values: impl IntoIterator<Item = usize>) -> Column {
    int(values.into_iter().map(|value| value as i64))
}

pub fn flag(values: impl IntoIterator<Item = bool>) -> Column {
    Arc::new(BooleanArray::from_iter(values.into_iter().map(Some)))
}

pub fn id_lists(lists: &[Vec<u32>]) -> Column {
    let mut builder = ListBuilder::new(UInt32Builder::with_capacity(lists.iter().map(Vec::len).sum()));
    for list in lists {
        builder.values().append_slice(list);
        builder.append(true);
    }
    Arc::new(builder.finish())
}

/// The narrowest column that holds these values of a matrix axis.
pub fn axis(values: &[&Value]) -> Column {
    if values.iter().all(|value| value.is_i64()) {
        int(values.iter().map(|value| value.as_i64()))
    } else if values.iter().all(|value| value.is_number()) {
        float(values.iter().map(|value| value.as_f64()))
    } else if values.iter().all(|value| value.is_boolean()) {
        flag(values.iter().map(|value| value.as_bool() == Some(true)))
    } else {
        text(values.iter().map(|value| spell(value)))
    }
}

/// A value as it stands in a stage's name.
pub fn spell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The class that a label names, so that `2` and `2.0` are one class.
pub fn class_name(label: &str) -> String {
    label
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite())
        .map_or(label.trim().to_owned(), |number| number.to_string())
}
