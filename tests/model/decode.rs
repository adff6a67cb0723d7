//! Constrained decoding, held against scoring every identifier.

use std::collections::BTreeSet;

use gr::decode::{Found, Request, decode};
use gr::model::{Example, Model, Softmax};
use gr::nn::Backend;
use rand::Rng;

use super::{Case, Job, assert_close, trie};

const END: u32 = 2;

/// Forty identifiers over three tokens, so that many share prefixes and some start others.
fn with_random_trie(softmax: Softmax, seed: u64) -> (Model, usize) {
    let mut random = gr::seed::generator(seed, "trie", 0);
    let mut sequences = BTreeSet::new();
    while sequences.len() < 40 {
        let tokens = (0..random.random_range(1..6)).map(|_| random.random_range(5..8)).collect::<Vec<u32>>();
        sequences.insert([tokens, vec![END]].concat());
    }
    let model = Model { head: trie(&Vec::from_iter(sequences), softmax), ..Case::Mistral.model(&Backend::cpu_f32()) };
    (model, 40)
}

fn models() -> impl Iterator<Item = (Model, usize)> {
    let tries = (0..3)
        .flat_map(|seed| [Softmax::Vocabulary, Softmax::TrieLocal].map(|softmax| with_random_trie(softmax, seed)));
    tries.chain([(Case::Bert.model(&Backend::cpu_f32()), 7)])
}

/// Each identifier's score from a pass of its own.
fn scored_alone(model: &Model, request: &Request, identifier: usize) -> f32 {
    let example = Example::new(request.input.to_vec(), vec![identifier]);
    model.score(&[example], false).unwrap().log_probs().unwrap()[0]
        + request.bonus.map_or(0.0, |bonus| bonus[model.head.unit(identifier)])
}

fn search(model: &Model, requests: &[Request], k: usize) -> Vec<Vec<Found>> {
    decode(model, requests, k, 1, |unit| unit).unwrap()
}

/// A guide, with every third unit filtered out.
fn bonus(units: usize) -> Vec<f32> {
    (0..units).map(|unit| if unit % 3 == 0 { f32::NEG_INFINITY } else { (unit % 7) as f32 * 3.0 }).collect()
}

fn requests<'a>(job: &'a Job, bonus: &'a [f32]) -> Vec<Request<'a>> {
    job.inputs.iter().flat_map(|input| [None, Some(bonus)].map(|bonus| Request { input, bonus })).collect()
}

#[test]
fn a_beam_as_wide_as_the_corpus_scores_every_identifier() {
    for (model, units) in models() {
        let (job, bonus) = (Job::read(), bonus(units));
        let requests = requests(&job, &bonus);
        for (found, request) in search(&model, &requests, units + 5).iter().zip(&requests) {
            let mut all: Vec<(usize, f32)> = (0..units).map(|id| (id, scored_alone(&model, request, id))).collect();
            all.retain(|(_, score)| score.is_finite());
            all.sort_by(|a, b| b.1.total_cmp(&a.1));
            let (identifiers, scores): (Vec<_>, Vec<_>) = all.into_iter().unzip();
            assert_eq!(Vec::from_iter(found.iter().map(|found| found.identifier)), identifiers);
            assert_close("the scores", &Vec::from_iter(found.iter().map(|found| found.score)), &scores, 1e-5);
        }
    }
}

#[test]
fn a_narrow_beam_gives_k_allowed_hits_with_their_own_scores_alone_or_in_a_batch() {
    for (model, units) in models() {
        let (job, bonus) = (Job::read(), bonus(units));
        let requests = requests(&job, &bonus);
        for (found, request) in search(&model, &requests, 3).iter().zip(&requests) {
            let units = |found: &[Found]| Vec::from_iter(found.iter().map(|found| found.unit));
            assert_eq!(BTreeSet::from_iter(units(found)).len(), 3);
            assert_eq!(units(found), units(&search(&model, std::slice::from_ref(request), 3)[0]));
            for found in found {
                assert_close("a hit's score", &[found.score], &[scored_alone(&model, request, found.identifier)], 1e-4);
            }
        }
    }
}

#[test]
fn the_guide_steers_a_beam_of_one_to_the_unit_that_it_favours() {
    let (model, units) = with_random_trie(Softmax::Vocabulary, 0);
    for favoured in 0..units {
        let bonus: Vec<f32> = (0..units).map(|unit| if unit == favoured { 1000.0 } else { 0.0 }).collect();
        assert_eq!(search(&model, &[Request { input: &[1, 9], bonus: Some(&bonus) }], 1)[0][0].unit, favoured);
    }
}

#[test]
fn groups_are_distinct_even_when_one_holds_the_best_units() {
    for (model, units) in models() {
        let bonus: Vec<f32> = (0..units).map(|unit| if unit < 2 { -500.0 } else { 0.0 }).collect();
        let found =
            decode(&model, &[Request { input: &[1, 9], bonus: Some(&bonus) }], 3, 1, |unit| unit.min(2)).unwrap();
        assert_eq!(BTreeSet::from_iter(found[0].iter().map(|found| found.unit.min(2))), [0, 1, 2].into());
    }
}

#[test]
fn a_model_that_gives_nan_still_gives_real_hits() {
    for (mut model, units) in models() {
        model.trainable().for_each(|parameter| parameter.value = (&parameter.value * f64::NAN).unwrap());
        let bonus = bonus(units);
        let found = &search(&model, &[Request { input: &[1, 9], bonus: Some(&bonus) }], 4)[0];
        assert_eq!(BTreeSet::from_iter(found.iter().map(|found| found.unit)).len(), 4);
        assert!(found.iter().all(|found| found.score.is_finite() && bonus[found.unit].is_finite()), "{found:?}");
    }
}
