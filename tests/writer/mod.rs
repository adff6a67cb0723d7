//! The three writers and their stored replies.
