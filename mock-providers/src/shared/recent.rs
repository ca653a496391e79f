//! The few values that were used last. An agent sends the same tools and system prompt on every trip.

use std::sync::Arc;

/// Enough for an agent, its sub-agents and its side calls.
const KEPT: usize = 16;

pub(crate) struct Recent<T>(Vec<Arc<T>>);

impl<T> Recent<T> {
    pub(crate) const fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn find_or(&mut self, is_wanted: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> Arc<T> {
        match self.0.iter().position(|value| is_wanted(value)) {
            Some(at) => self.0[..=at].rotate_right(1),
            None => {
                self.0.truncate(KEPT - 1);
                self.0.insert(0, Arc::new(make()));
            }
        }
        self.0[0].clone()
    }
}

/// Equality that looks no further when both are one allocation.
pub(crate) fn same<T: PartialEq + ?Sized>(a: &Arc<T>, b: &Arc<T>) -> bool {
    Arc::ptr_eq(a, b) || a == b
}
