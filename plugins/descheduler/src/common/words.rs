//! Wording for reasons and remarks.

use std::time::Duration;

use kubetrial_guest::prelude::*;

/// A time in its two largest units, such as `3d4h` or `45s`.
pub fn span(seconds: u64) -> String {
    const UNITS: [(u64, &str); 4] = [(86_400, "d"), (3_600, "h"), (60, "m"), (1, "s")];
    let place = UNITS.iter().position(|&(size, _)| seconds >= size).unwrap_or(UNITS.len() - 1);
    let (size, unit) = UNITS[place];
    match UNITS.get(place + 1) {
        Some(&(small, small_unit)) if seconds % size >= small => {
            format!("{}{unit}{}{small_unit}", seconds / size, seconds % size / small)
        }
        _ => format!("{}{unit}", seconds / size),
    }
}

/// Such as `is 3d4h old`.
pub fn age(pod: Pod) -> String {
    let known = |age: Duration| format!("is {} old", span(age.as_secs()));
    pod.age().map_or_else(|| "has no creation time".into(), known)
}

/// Such as `1 node` or `3 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
