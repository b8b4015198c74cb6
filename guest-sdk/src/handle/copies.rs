//! The guest's copies of objects, each good until its kind changes.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::ReadError;
use crate::bindings::objects;
use crate::cluster::cache;

/// Beyond so much text all copies are dropped, so that reading every object once costs no memory.
const MOST_BYTES: usize = 8 << 20;
/// What a copy costs beside its text.
const COPY_BYTES: usize = 100;

/// The answer to one question.
pub(super) struct Copy {
    pub text: Option<String>,
    /// As the type that was last asked for.
    decoded: RefCell<Option<Rc<dyn Any>>>,
}

impl Copy {
    /// `T` is an `Rc`, or holds one.
    pub fn decoded<T: Clone + 'static>(
        &self,
        decode: impl FnOnce(Option<&str>) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        if let Some(known) = self.decoded.borrow().as_deref().and_then(<dyn Any>::downcast_ref::<T>)
        {
            return Ok(known.clone());
        }
        let value = decode(self.text.as_deref())?;
        self.decoded.replace(Some(Rc::new(value.clone())));
        Ok(value)
    }
}

#[derive(Default)]
struct Copies {
    /// Each kind's revision, with the epoch in which that was asked for.
    kinds: Vec<(String, u64, u64)>,
    /// By the kind's place and the question, with the revision at which each was fetched.
    answers: BTreeMap<(usize, String), (u64, Rc<Copy>)>,
    bytes: usize,
}

thread_local! {
    static COPIES: RefCell<Copies> = RefCell::default();
}

impl Copies {
    fn revision(&mut self, kind: &str) -> Result<(usize, u64), ReadError> {
        let (epoch, known) = (cache::epoch(), self.kinds.iter().position(|it| it.0 == kind));
        if let Some(place) = known.filter(|place| self.kinds[*place].2 == epoch) {
            return Ok((place, self.kinds[place].1));
        }
        let revision = objects::objects_revision(kind)?;
        let place = known.unwrap_or_else(|| {
            self.kinds.push((kind.into(), 0, 0));
            self.kinds.len() - 1
        });
        (self.kinds[place].1, self.kinds[place].2) = (revision, epoch);
        Ok((place, revision))
    }
}

/// An answer that is fetched again and found the same is not decoded again.
pub(super) fn copy_of(
    kind: &str,
    question: String,
    fetch: &dyn Fn() -> Result<Option<String>, objects::ReadError>,
) -> Result<Rc<Copy>, ReadError> {
    COPIES.with_borrow_mut(|copies| {
        let (place, revision) = copies.revision(kind)?;
        let key = (place, question);
        let earlier = copies.answers.get(&key).cloned();
        if let Some((_, copy)) = earlier.clone().filter(|(fetched_at, _)| *fetched_at == revision) {
            return Ok(copy);
        }
        let text = fetch()?;
        let copy = earlier.map(|it| it.1).filter(|copy| copy.text == text).unwrap_or_else(|| {
            if copies.bytes > MOST_BYTES {
                (copies.answers, copies.bytes) = Default::default();
            }
            copies.bytes += COPY_BYTES + text.as_ref().map_or(0, String::len);
            Rc::new(Copy { text, decoded: RefCell::default() })
        });
        copies.answers.insert(key, (revision, Rc::clone(&copy)));
        Ok(copy)
    })
}
