//! Remembers work, in bounded room, since an instance may live for as long as a server does.

use kubetrial_guest::prelude::*;

/// Results for the classes that were seen lately. A newcomer takes the place of whichever entry
/// has its hash.
pub struct Memo<T>(Vec<Option<(Key, T)>>);

/// A pod's classes for up to four fields.
type Key = [u32; 4];

const PLACE_BITS: u32 = 10;

impl<T> Memo<T> {
    /// The result for pods that agree with this one in `fields`, which must be the same each time.
    pub fn get(&mut self, pod: Pod, fields: &[PodValue], make: impl FnOnce() -> T) -> &mut T {
        let (place, key) = locate(pod, fields);
        if self.0.is_empty() {
            self.0.resize_with(1 << PLACE_BITS, || None);
        }
        let entry = &mut self.0[place];
        entry.take_if(|(known, _)| *known != key);
        &mut entry.get_or_insert_with(|| (key, make())).1
    }
}

fn locate(pod: Pod, fields: &[PodValue]) -> (usize, Key) {
    const GOLDEN_RATIO: u32 = 0x9e37_79b9;
    let (mut key, mut hash) = (Key::default(), 0_u32);
    for (place, &field) in fields.iter().enumerate() {
        key[place] = pod.class(field).index() as u32;
        hash = (hash.rotate_left(5) ^ key[place]).wrapping_mul(GOLDEN_RATIO);
    }
    ((hash >> (u32::BITS - PLACE_BITS)) as usize, key)
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// A result for one pod, good until the cluster changes. A what-if is such a change.
pub struct Current<T>(Option<((Pod, u64), T)>);

impl<T> Current<T> {
    pub fn get(&mut self, handle: &Handle, pod: Pod, make: impl FnOnce() -> T) -> &T {
        let key = (pod, handle.revision());
        self.0.take_if(|(known, _)| *known != key);
        &self.0.get_or_insert_with(|| (key, make())).1
    }
}

impl<T> Default for Current<T> {
    fn default() -> Self {
        Self(None)
    }
}
