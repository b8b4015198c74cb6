//! Small helpers for the words that people read.

use std::fmt::{self, Write};

use itertools::Itertools;

/// Shows text from a user or a plugin so that it cannot move the cursor, start a line of its own
/// or reorder the text around it.
pub(crate) struct Plain<'a>(pub &'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(steers_terminal) {
            return f.pad(self.0);
        }
        let mut escaped = String::new();
        for character in self.0.chars() {
            if steers_terminal(character) {
                write!(escaped, "{}", character.escape_default())?;
            } else {
                escaped.push(character);
            }
        }
        f.pad(&escaped)
    }
}

/// Control characters, line and paragraph separators, and the marks that change text direction.
pub(crate) fn steers_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The known name that a misspelt one most likely stands for.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(200).flat_map(char::to_lowercase).collect();
    let similarity = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let by_edits = strsim::normalized_damerau_levenshtein(&name, &candidate);
        let contained = name.len() >= 4 && (candidate.contains(&name) || name.contains(&candidate));
        if contained { by_edits.max(0.6 + by_edits / 10.0) } else { by_edits }
    };
    known
        .into_iter()
        .map(|candidate| (similarity(candidate), candidate))
        .filter(|(similarity, _)| *similarity >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// A field or variant that serde did not know.
pub(crate) struct Misspelling<'a> {
    pub wrong: &'a str,
    pub meant: Option<&'a str>,
}

impl<'a> Misspelling<'a> {
    /// Serde's message has the wrong name and then the known ones, each in backquotes.
    pub(crate) fn in_message(message: &'a str) -> Option<Self> {
        let after = |words| message.split_once(words).map(|(_, rest)| rest);
        let rest = after("unknown field ").or_else(|| after("unknown variant "))?;
        let mut quoted = rest.split('`').skip(1).step_by(2);
        let wrong = quoted.next()?;
        Some(Self { wrong, meant: nearest(wrong, quoted) })
    }
}

/// A number with its noun, such as `1 pod` or `2,000 pods`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

/// A number with commas between its thousands.
pub(crate) fn thousands(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// The first few names, and how many others there are.
pub(crate) fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 3;
    let more = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).join(", ");
    if more == 0 { shown } else { format!("{shown} and {} more", thousands(more)) }
}

/// Cuts text to at most `bytes`, marking the cut.
pub(crate) fn shorten(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes.saturating_sub(3)));
        text.push_str("...");
        text.shrink_to_fit();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_cannot_steer_a_terminal() {
        let shown = Plain("a\u{1b}[2J\nb\u{202e}é\u{9b}").to_string();
        assert_eq!(shown, r"a\u{1b}[2J\nb\u{202e}é\u{9b}");
    }

    #[test]
    fn the_nearest_name_is_suggested_only_when_it_is_near() {
        let known = ["PodLifeTime", "RemoveDuplicates", "RemovePodsViolatingNodeTaints"];
        assert_eq!(nearest("podlifetim", known), Some("PodLifeTime"));
        assert_eq!(nearest("NodeTaints", known), Some("RemovePodsViolatingNodeTaints"));
        assert_eq!(nearest("Gang", known), None);
    }

    #[test]
    fn counts_read_as_english() {
        assert_eq!([count(1, "pod"), count(1_002_030, "pod")], ["1 pod", "1,002,030 pods"]);
    }

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("ééééé".into(), 6), "é...");
    }
}
