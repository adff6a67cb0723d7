//! Random choices that depend only on the run's seed and on what they are for.

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

/// The generator for item `index` of `purpose`.
pub fn generator(seed: u64, purpose: &str, index: u64) -> ChaCha8Rng {
    let key = Sha256::new().chain_update(seed.to_le_bytes()).chain_update(index.to_le_bytes()).chain_update(purpose);
    ChaCha8Rng::from_seed(key.finalize().into())
}

/// A seed of its own for item `index` of `purpose`.
pub fn derive(seed: u64, purpose: &str, index: u64) -> u64 {
    generator(seed, purpose, index).next_u64()
}

/// Property tests draw the same few cases on every run.
#[cfg(test)]
pub fn property_cases() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
