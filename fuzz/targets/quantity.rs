//! A quantity keeps its value when it is written and read again, and agrees with a float.

#![no_main]

use kubetrial::parsers::quantity;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(written) = quantity(text) else { return };
    assert_eq!(quantity(&written).as_ref(), Some(&written));
    let Ok(number @ ..1e15) = text.trim().parse::<f64>() else { return };
    let units = [("Gi", 1073741824.0), ("Mi", 1048576.0), ("m", 1e-3), ("n", 1e-9), ("", 1.0)];
    let value = units
        .iter()
        .find_map(|(suffix, unit)| Some(written.strip_suffix(suffix)?.parse::<f64>().ok()? * unit));
    assert!((value.unwrap() - number).abs() <= 2e-9 + number * 1e-12, "{text} became {written}");
});
