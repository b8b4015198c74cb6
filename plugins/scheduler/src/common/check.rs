//! Checks on args.

use std::fmt::Display;

use kubetrial_guest::prelude::*;

pub fn in_range(key: &dyn Display, value: i64, lowest: i64, highest: i64) -> Result<()> {
    ensure!(
        (lowest..=highest).contains(&value),
        "{key}: must be from {lowest} to {highest}, not {value}"
    );
    Ok(())
}

/// Resources and topology keys are named as labels are.
pub fn qualified_name(key: &dyn Display, name: &str) -> Result<()> {
    let mut selector = LabelSelector::default();
    selector.match_labels.insert(name.into(), String::new());
    ensure!(
        Selector::new(&selector).is_ok(),
        "{key}: {name:?} is not a name such as `rack` or `example.com/gpu`"
    );
    Ok(())
}
