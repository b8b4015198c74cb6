//! Shares a test's closures, which need not be `Sync`, between threads and between nested calls.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, ptr};

use super::{Action, Reaction};

type Function = Box<dyn Fn(&Action<'_>) -> Reaction + Send>;

thread_local! {
    /// The closures that this thread is in the middle of, innermost last.
    static RUNNING: RefCell<Vec<(*const Closure, Rc<Function>)>> = const { RefCell::new(Vec::new()) };
}

/// A test's panic resumes on its own thread, and leaves nothing here half-changed.
pub(super) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One thread at a time runs it, but that thread may re-enter it, as when it evicts a pod and is
/// then asked to filter that pod.
pub(super) struct Closure(Mutex<Option<Function>>);

/// Keeps other threads out while the function is in [`RUNNING`].
struct RunningGuard<'a>(MutexGuard<'a, Option<Function>>);

impl Drop for RunningGuard<'_> {
    fn drop(&mut self) {
        *self.0 = RUNNING.with_borrow_mut(Vec::pop).and_then(|(_, lent)| Rc::into_inner(lent));
    }
}

impl Closure {
    pub(super) fn new(function: Function) -> Self {
        Self(Mutex::new(Some(function)))
    }

    pub(super) fn call(&self, action: &Action<'_>) -> Reaction {
        let lent = RUNNING.with_borrow(|running| {
            running.iter().find(|(owner, _)| ptr::eq(*owner, self)).map(|(_, lent)| Rc::clone(lent))
        });
        if let Some(function) = lent {
            return function(action);
        }
        let mut home = lock(&self.0);
        let function = home.take().expect("the guard is dropped before its lock");
        RUNNING.with_borrow_mut(|running| running.push((self, Rc::new(function))));
        let _loan = RunningGuard(home);
        self.call(action)
    }
}

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Closure")
    }
}
