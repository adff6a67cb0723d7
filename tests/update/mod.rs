//! Interrupted runs, and adding and removing documents.
