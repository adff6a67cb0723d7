//! Keeps a parser that panics on a damaged file from ending the run.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, anyhow};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Turns a panic into an error.
pub fn guarded<T>(parse: impl FnOnce() -> Result<T>) -> Result<T> {
    // The usual hook would print the panic's message, which may quote the file unescaped.
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                usual(panic);
            }
        }));
    });
    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    GUARDED.set(outer);
    outcome.unwrap_or_else(|_| Err(anyhow!("it is damaged, or uses a feature that its parser lacks")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error() {
        let outcome = super::guarded::<()>(|| panic!("index out of bounds"));
        assert!(outcome.unwrap_err().to_string().contains("damaged"));
    }
}
