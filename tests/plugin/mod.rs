//! The sandbox and the built-in plugins.
