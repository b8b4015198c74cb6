//! Gives YAML scalars the types that kubectl gives them, which are mostly those of YAML 1.1.

use granit_parser::{ScalarStyle, Tag};

/// Whole numbers of up to this many digits are written without a fraction or an exponent.
const MAX_WHOLE_DIGITS: usize = 20;

pub(super) fn write(json: &mut Vec<u8>, text: &str, style: ScalarStyle, tag: Option<&Tag>) {
    let is_typed = match tag {
        Some(tag) => matches!(tag.core_suffix(), Some("bool" | "float" | "int" | "null")),
        None => style == ScalarStyle::Plain,
    };
    if is_typed && let Some(word) = word(text) {
        json.extend_from_slice(word.as_bytes());
    } else if is_typed && let Some(number) = number(text) {
        json.extend_from_slice(number.as_bytes());
    } else {
        write_string(json, text);
    }
}

pub(super) fn write_string(json: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(json, text).expect("a vector takes any string");
}

fn word(text: &str) -> Option<&'static str> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some("null"),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some("true"),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some("false"),
        "true" | "True" | "TRUE" => Some("true"),
        "false" | "False" | "FALSE" => Some("false"),
        _ => None,
    }
}

/// A number in JSON's spelling. It never passes through a float, since it may be a quantity.
fn number(text: &str) -> Option<String> {
    if !text.starts_with(|first| matches!(first, '0'..='9' | '+' | '-' | '.')) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let digits = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let magnitude = in_other_base(digits).or_else(|| decimal(digits))?;
    Some(if text.starts_with('-') && magnitude != "0" {
        format!("-{magnitude}")
    } else {
        magnitude
    })
}

fn in_other_base(text: &str) -> Option<String> {
    let (base, digits) = [(16, "0x"), (8, "0o"), (2, "0b"), (8, "0")]
        .into_iter()
        .find_map(|(base, prefix)| Some((base, text.strip_prefix(prefix)?)))?;
    let number = u64::from_str_radix(digits, base).ok().filter(|_| !digits.starts_with('+'))?;
    Some(number.to_string())
}

fn decimal(text: &str) -> Option<String> {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let exponent: i32 = exponent.parse().ok()?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    // What overflows a float is text to kubectl, which leaves a hash like 5e7391 unquoted.
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) || !text.parse::<f64>().ok()?.is_finite() {
        return None;
    }
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some("0".into());
    }
    let trailing_zeros = digits.len() - digits.trim_end_matches('0').len();
    let zeros = i64::from(exponent) + trailing_zeros as i64 - fraction.len() as i64;
    if let Ok(zeros) = usize::try_from(zeros)
        && significant.len() + zeros <= MAX_WHOLE_DIGITS
    {
        return Some(significant.to_owned() + &"0".repeat(zeros));
    }
    let whole = whole.trim_start_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let exponent = if exponent == 0 { String::new() } else { format!("e{exponent}") };
    Some(format!("{whole:0>1}{point}{fraction}{exponent}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(text: &str) -> String {
        let mut json = Vec::new();
        write(&mut json, text, ScalarStyle::Plain, None);
        String::from_utf8(json).unwrap()
    }

    #[test]
    fn numbers_and_words_read_as_in_kubectl() {
        let spellings = [
            ("yes", "true"),
            ("Off", "false"),
            ("~", "null"),
            ("0644", "420"),
            ("0o17", "15"),
            ("089", "89"),
            ("-0x1F", "-31"),
            ("0b101", "5"),
            ("+1_000", "1000"),
            ("1e3", "1000"),
            ("1.5E+3", "1500"),
            ("5.", "5"),
            ("20.0", "20"),
            ("-0.0", "0"),
            (".5", "0.5"),
            ("-00.25", "-0.25"),
            ("1e-3", "1e-3"),
            ("1e30", "1e30"),
            ("9007199254740993", "9007199254740993"),
            ("0.1234567890123456789", "0.1234567890123456789"),
        ];
        for (yaml, json) in spellings {
            assert_eq!(plain(yaml), json, "{yaml}");
        }
    }

    #[test]
    fn what_only_looks_like_a_number_is_text() {
        let texts = "500m 1E 1Ei 10.0.0.1 12:30 2026-06-01 5e7391 0x 0+7 - . +-1 _1 .inf 1e yEs e3";
        for text in texts.split(' ') {
            assert_eq!(plain(text), format!("\"{text}\""));
        }
    }
}
