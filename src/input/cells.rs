//! Reading the small values that users write in the cells of tables.

use std::collections::HashSet;

use serde::de::{DeserializeOwned, IntoDeserializer, value};

/// The first item that occurs a second time.
pub fn repeated<'a>(items: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    items.into_iter().find(|item| !seen.insert(*item))
}

/// Fails if a key occurs twice in `k=v, k2=v2`, since its second value would silently replace the
/// first.
pub fn check_keys_differ(list: &str) -> Result<(), String> {
    let keys = list.split(',').filter_map(|item| Some(item.split_once('=')?.0.trim()));
    repeated(keys).map_or(Ok(()), |key| Err(format!("\"{key}\" is there twice; remove one")))
}

/// Reads one of an enumeration's values, spelt as in the API.
pub fn variant<T: DeserializeOwned>(word: &str) -> Result<T, String> {
    T::deserialize(word.into_deserializer())
        .map_err(|error: value::Error| error.to_string().replace("variant", "value"))
}
