//! A column in as few bytes as its numbers need. Most hold only flags or classes.

use super::fields::ABSENT;

/// The smallest value of each type stands for an absent entry.
#[derive(Clone)]
pub(crate) enum Narrow {
    Bytes(Vec<i8>),
    Shorts(Vec<i16>),
    Words(Vec<i32>),
    Wide(Vec<i64>),
}

impl Narrow {
    pub(crate) fn of(values: Vec<i64>) -> Self {
        // The absent entry is the only one that this makes 0.
        let bits = values.iter().fold(0, |bits, value| bits | value.unsigned_abs() << 1) >> 1;
        let at_least = |least: i64| values.iter().map(move |value| least.max(*value));
        if i8::try_from(bits).is_ok() {
            Self::Bytes(at_least(i8::MIN.into()).map(|it| it as i8).collect())
        } else if i16::try_from(bits).is_ok() {
            Self::Shorts(at_least(i16::MIN.into()).map(|it| it as i16).collect())
        } else if i32::try_from(bits).is_ok() {
            Self::Words(at_least(i32::MIN.into()).map(|it| it as i32).collect())
        } else {
            Self::Wide(values)
        }
    }

    pub(crate) fn to_wide(&self) -> Vec<i64> {
        fn widen<T: Copy + PartialEq + Into<i64>>(values: &[T], absent: T) -> Vec<i64> {
            values.iter().map(|&it| if it == absent { ABSENT } else { it.into() }).collect()
        }
        match self {
            Self::Bytes(values) => widen(values, i8::MIN),
            Self::Shorts(values) => widen(values, i16::MIN),
            Self::Words(values) => widen(values, i32::MIN),
            Self::Wide(values) => values.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_gives_back_what_it_was_given() {
        let edges = [7, 15, 31, 62].map(|bits| 1_i64 << bits).map(|n| [n - 1, n, 1 - n, -n]);
        for number in edges.into_iter().flatten().chain([0, i64::MAX, -i64::MAX]) {
            assert_eq!(Narrow::of(vec![number, ABSENT, 1]).to_wide(), [number, ABSENT, 1]);
        }
        assert!(matches!(Narrow::of(vec![127, -127, ABSENT]), Narrow::Bytes(_)));
    }
}
