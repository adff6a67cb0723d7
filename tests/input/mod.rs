//! One corpus, in every format.
