//! The numbers of one column, in as few bytes as they need.
//!
//! Plugins read pods in no order, and at 150,000 pods a few columns of `i64` outgrow the
//! processor's caches. Most hold only flags or classes.

use std::rc::Rc;

use crate::bindings::cluster::NarrowColumn;

/// An entry that has no value.
pub(crate) const ABSENT: i64 = i64::MIN;

pub(super) enum Store {
    Bytes(Vec<i8>),
    Shorts(Vec<i16>),
    Words(Vec<i32>),
    Wide(Rc<Vec<i64>>),
}

/// An integer whose smallest value stands for [`ABSENT`].
trait Narrow: Copy + PartialEq + Into<i64> + TryFrom<i64> {
    const ABSENT: Self;

    #[inline(always)]
    fn pack(value: i64) -> Option<Self> {
        match value {
            ABSENT => Some(Self::ABSENT),
            _ => Self::try_from(value).ok().filter(|&packed| packed != Self::ABSENT),
        }
    }

    #[inline(always)]
    fn unpack(self) -> i64 {
        if self == Self::ABSENT { ABSENT } else { self.into() }
    }
}

impl Narrow for i8 {
    const ABSENT: Self = Self::MIN;
}

impl Narrow for i16 {
    const ABSENT: Self = Self::MIN;
}

impl Narrow for i32 {
    const ABSENT: Self = Self::MIN;
}

fn put<T: Copy>(values: &mut Vec<T>, index: usize, value: T, absent: T) {
    if values.len() <= index {
        values.resize(index + 1, absent);
    }
    values[index] = value;
}

fn put_packed<T: Narrow>(values: &mut Vec<T>, index: usize, value: i64) -> bool {
    T::pack(value).map(|packed| put(values, index, packed, T::ABSENT)).is_some()
}

impl From<NarrowColumn> for Store {
    fn from(column: NarrowColumn) -> Self {
        match column {
            NarrowColumn::Bytes(values) => Self::Bytes(values),
            NarrowColumn::Shorts(values) => Self::Shorts(values),
            NarrowColumn::Words(values) => Self::Words(values),
            NarrowColumn::Wide(values) => Self::wide(values),
        }
    }
}

impl Store {
    pub fn wide(values: Vec<i64>) -> Self {
        Self::Wide(Rc::new(values))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(values) => values.len(),
            Self::Shorts(values) => values.len(),
            Self::Words(values) => values.len(),
            Self::Wide(values) => values.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<i64> {
        Some(match self {
            Self::Bytes(values) => values.get(index)?.unpack(),
            Self::Shorts(values) => values.get(index)?.unpack(),
            Self::Words(values) => values.get(index)?.unpack(),
            Self::Wide(values) => *values.get(index)?,
        })
    }

    /// Sets an entry, which may be past the end.
    pub fn set(&mut self, index: usize, value: i64) {
        let fits = match self {
            Self::Bytes(values) => put_packed(values, index, value),
            Self::Shorts(values) => put_packed(values, index, value),
            Self::Words(values) => put_packed(values, index, value),
            Self::Wide(_) => false,
        };
        if !fits {
            put(Rc::make_mut(self.widen()), index, value, ABSENT);
        }
    }

    /// The numbers as `i64`, which they stay from now on.
    pub fn widen(&mut self) -> &mut Rc<Vec<i64>> {
        match self {
            Self::Wide(values) => values,
            _ => {
                *self = Self::wide((0..self.len()).filter_map(|index| self.get(index)).collect());
                self.widen()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{ABSENT, Store};

    #[test]
    fn every_width_gives_back_what_it_was_given() {
        let edges = [7, 15, 31, 62].map(|bits| 1i64 << bits).map(|n| [n - 1, n, 1 - n, -n]);
        let numbers = [edges.as_flattened(), &[0, ABSENT]].concat();
        for (&first, &later) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
            let stores = [
                Store::Bytes(vec![0, i8::MIN, 1]),
                Store::Shorts(vec![0, i16::MIN, 1]),
                Store::Words(vec![0, i32::MIN, 1]),
                Store::wide(vec![0, ABSENT, 1]),
            ];
            for mut store in stores {
                store.set(0, first);
                store.set(2, later);
                store.set(4, later);
                let expected = [first, ABSENT, later, ABSENT, later];
                assert!(
                    (0..6)
                        .map(|index| store.get(index))
                        .eq(expected.map(Some).into_iter().chain([None]))
                );
                assert_eq!(**store.widen(), expected);
            }
        }
    }
}
