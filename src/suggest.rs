//! Suggests the name that a user meant.

/// "; did you mean `x`?" for the known name nearest to `given`, or nothing if none is near.
pub(crate) fn did_you_mean(given: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let distances =
        known.into_iter().map(|name| (strsim::osa_distance(given, name.as_ref()), name.as_ref().to_owned()));
    match distances.min() {
        Some((distance, name)) if distance <= given.len().div_ceil(3) => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}
