//! Holds every fused form against its portable form, on odd shapes too.

use candle_core::{DType, Device, Tensor};
use proptest::prelude::*;
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{Activation, Heads, Norm};
use crate::nn::{AdamW, Backend, Batch, Parameter};
use crate::seed;

type Outputs = candle_core::Result<Vec<Tensor>>;

/// Makes the same inputs for each backend. They are exact in bf16, so that casting loses nothing.
struct Case {
    backend: Backend,
    random: ChaCha8Rng,
}

impl Case {
    fn floats(&mut self, shape: &[usize]) -> Tensor {
        let values =
            (0..shape.iter().product()).map(|_| half::bf16::from_f32(self.random.random_range(-2.0..2.0)).to_f32());
        Tensor::from_vec(values.collect(), shape, &self.backend.device).unwrap()
    }

    fn activations(&mut self, rows: usize, width: usize) -> Tensor {
        self.floats(&[rows, width]).to_dtype(self.backend.dtype).unwrap()
    }

    /// Its gradient does not start at zero, which shows whether ops add to it.
    fn parameter(&mut self, shape: &[usize]) -> Parameter {
        let mut parameter = Parameter::new("weight", self.floats(shape));
        parameter.gradient = Some(self.floats(shape));
        parameter
    }

    /// A matrix of weights, stored in f32 or else in the type of the activations.
    fn weights(&mut self, shape: &[usize], in_f32: bool) -> Parameter {
        let dtype = if in_f32 { DType::F32 } else { self.backend.dtype };
        let Parameter { value, gradient, .. } = self.parameter(shape);
        let mut weights = Parameter::new("weight", value.to_dtype(dtype).unwrap());
        weights.gradient = gradient.map(|gradient| gradient.to_dtype(dtype).unwrap());
        weights
    }

    fn indices(&mut self, count: usize, below: usize) -> Vec<u32> {
        (0..count).map(|_| self.random.random_range(0..below as u32)).collect()
    }
}

fn check(op: impl Fn(&mut Case) -> Outputs) {
    let run = |backend: Backend| op(&mut Case { backend, random: seed::generator(1, "case", 0) }).unwrap();
    let expected = run(Backend::portable());
    let on_host = |x: &Tensor| x.to_dtype(DType::F32).unwrap().to_device(&Device::Cpu).unwrap();
    // Atomic identifiers pass f32 activations, on a GPU too.
    let gpus = Backend::named("cuda").into_iter().flat_map(|gpu| [Backend { dtype: DType::F32, ..gpu.clone() }, gpu]);
    for backend in [Backend::cpu(), Backend::cpu_f32()].into_iter().chain(gpus) {
        let tolerance = if backend.dtype == DType::F32 { 2e-5 } else { 1e-2 };
        let (outputs, repeated) = (run(backend.clone()), run(backend.clone()));
        for (index, (actual, expected)) in outputs.iter().map(on_host).zip(&expected).enumerate() {
            let elements = |x: &Tensor| x.flatten_all().unwrap().to_vec1::<f32>().unwrap();
            assert!(elements(&actual) == elements(&on_host(&repeated[index])), "output {index} on {backend} varies");
            let size = |x: &Tensor| x.sqr().unwrap().mean_all().unwrap().to_scalar::<f32>().unwrap().sqrt();
            let error = size(&(actual - expected).unwrap()) / size(expected).max(0.1);
            assert!(error < tolerance, "output {index} on {backend}, in {:?}, is off by {error}", backend.dtype);
        }
    }
}

fn gradients<'a>(parameters: impl IntoIterator<Item = &'a Parameter>) -> impl Iterator<Item = Tensor> {
    parameters.into_iter().filter_map(|parameter| parameter.gradient.clone())
}

fn norm_outputs(case: &mut Case, rows: usize, width: usize, centred: bool, added: bool) -> Outputs {
    let (ops, x, dy) = (case.backend.ops, case.activations(rows, width), case.activations(rows, width));
    let norm = Norm { gain: case.parameter(&[width]), bias: centred.then(|| case.parameter(&[width])), epsilon: 1e-2 };
    let (y, dx) = (ops.norm(&x, &norm)?, ops.norm_backward(&x, &norm, &dy, added.then_some(&x))?);
    Ok([y, dx].into_iter().chain(gradients(norm.bias.iter().chain([&norm.gain]))).collect())
}

fn any_heads() -> impl Strategy<Value = Heads> {
    let widths = prop::sample::select(vec![2, 8, 32, 40, 64, 80, 128]);
    (1..3usize, 1..4usize, widths, any::<bool>()).prop_map(|(keys, group, width, causal)| Heads {
        queries: keys * group,
        keys,
        width,
        causal,
    })
}

/// Mostly any size, and often a multiple of 8, which vector paths treat apart.
fn any_width(most: usize) -> impl Strategy<Value = usize> {
    prop_oneof![2..most, (1..most / 8).prop_map(|eighths| 8 * eighths)]
}

proptest! {
    #![proptest_config(seed::property_cases())]

    #[test]
    fn linear(rows in 1..210usize, inputs in any_width(140), outputs in any_width(140), biased: bool, added: bool, in_f32: bool) {
        check(|case| {
            let (ops, x, dy) = (case.backend.ops, case.activations(rows, inputs), case.activations(rows, outputs));
            let (weight, bias) = (case.weights(&[outputs, inputs], in_f32), biased.then(|| case.parameter(&[outputs])));
            let y = ops.linear(&x, &weight, bias.as_ref(), added.then_some(&dy))?;
            let dx = ops.linear_backward(&x, &weight, bias.as_ref(), &dy, added.then_some(&x))?;
            Ok([y, dx].into_iter().chain(gradients(bias.iter().chain([&weight]))).collect())
        });
    }

    #[test]
    fn norm(rows in 1..150usize, width in any_width(700), centred: bool, added: bool) {
        check(|case| norm_outputs(case, rows, width, centred, added));
    }

    #[test]
    fn activation(rows in 1..60usize, width in any_width(700), gated: bool, spread in prop::sample::select(vec![1.0, 4.0, 64.0])) {
        let activation = if gated { Activation::SwiGlu } else { Activation::Gelu };
        check(|case| {
            let (x, dy) = ((case.activations(rows, width * activation.inputs()) * spread)?, case.activations(rows, width));
            Ok(vec![case.backend.ops.activate(&x, activation)?, case.backend.ops.activate_backward(&x, activation, &dy)?])
        });
    }

    #[test]
    fn rotation(rows in 1..150usize, heads in any_heads(), backward: bool) {
        check(|case| {
            let qkv = case.activations(rows, heads.query_width() + 2 * heads.key_width());
            Ok(vec![case.backend.ops.rotate(qkv, &case.floats(&[rows, heads.width]), heads, backward)?])
        });
    }

    #[test]
    fn attention(heads in any_heads(), sequences in prop::collection::vec((prop_oneof![1..4usize, 1..150usize], any::<bool>()), 1..5)) {
        let mut batch = Batch::default();
        for (length, continues) in sequences {
            if continues && heads.causal && !batch.is_empty() {
                batch.push_continuation(&vec![0; length]);
            } else {
                batch.push(&vec![0; length]);
            }
        }
        check(|case| {
            let qkv = case.activations(batch.len(), heads.query_width() + 2 * heads.key_width());
            let dy = case.activations(batch.len(), heads.query_width());
            let attended = case.backend.ops.attention(&qkv, None, &batch, heads)?;
            Ok(vec![case.backend.ops.attention_backward(&qkv, &attended, &batch, heads, &dy)?, attended.output])
        });
    }

    #[test]
    fn cached_attention(heads in any_heads(), sequences in prop::collection::vec((0..150usize, 1..4usize), 1..5)) {
        check(|case| {
            let mut batch = Batch::default();
            for &(earlier, new) in &sequences {
                let own = (0..new).map(|token| (199 - batch.len() - token) as u32);
                let slots: Vec<u32> = case.indices(earlier, 150).into_iter().chain(own).collect();
                batch.push_cached(&vec![0; new], &slots);
            }
            let qkv = case.activations(batch.len(), heads.query_width() + 2 * heads.key_width());
            let cache = case.activations(200, 2 * heads.key_width());
            Ok(vec![case.backend.ops.attention(&qkv, Some(&cache), &batch, heads)?.output, cache])
        });
    }

    #[test]
    fn cross_entropy(rows in 1..20usize, classes in any_width(3000)) {
        check(|case| {
            let (logits, targets) = ((case.activations(rows, classes) * 8.0)?, case.indices(rows, classes));
            let weights = case.floats(&[rows]).to_vec1()?;
            Ok(vec![case.backend.ops.log_probs(&logits, &targets)?, case.backend.ops.log_probs_backward(logits, &targets, &weights)?])
        });
    }

    #[test]
    fn lookups(rows in 1..200usize, table_rows in 1..30usize, width in any_width(100), in_f32: bool) {
        check(|case| {
            let (table, picked) = (case.weights(&[table_rows, width], in_f32).value, case.indices(rows, table_rows));
            let found = case.backend.ops.gather(&table, &picked)?;
            case.backend.ops.scatter_add(&table, &picked, &case.activations(rows, width))?;
            Ok(vec![found, table])
        });
    }

    #[test]
    fn scatter(rows in 1..100u32, width in any_width(100)) {
        check(|case| {
            let [table, source] = [2 * rows, rows].map(|rows| case.weights(&[rows as usize, width], true).value);
            case.backend.ops.scatter(&table, &Vec::from_iter((0..rows).rev().map(|row| 2 * row)), &source)?;
            Ok(vec![table])
        });
    }

    #[test]
    fn adamw(rows in 1..300usize, width in any_width(200), clip in prop::sample::select(vec![0.5, 1e9]), in_f32: bool) {
        check(|case| {
            let (mut matrix, mut vector) = (case.weights(&[rows, width], in_f32), case.parameter(&[width]));
            let (mut optimiser, ops, x) = (AdamW::new(0.1, clip, 0), case.backend.ops, case.activations(3, width));
            // Leaves a prepared form behind, which the update must not leave stale.
            ops.linear(&x, &matrix, None, None)?;
            let squares = ops.sum_of_squares(&[&matrix.value, &vector.value])?;
            for _ in 0..2 {
                optimiser.step(ops, vec![(&mut matrix, 0.3), (&mut vector, 0.1)])?;
                matrix.accumulate(|| Ok(case.floats(&[rows, width])))?;
            }
            let fresh = Parameter::new("fresh", matrix.value.copy()?);
            let staleness = (ops.linear(&x, &matrix, None, None)? - ops.linear(&x, &fresh, None, None)?)?;
            Ok([squares, staleness, matrix.value.clone(), vector.value.clone()].into_iter().chain(gradients([&matrix, &vector])).collect())
        });
    }
}

#[test]
fn norms_of_many_rows_and_of_wide_rows() {
    for (rows, width) in [(5000, 72), (300, 4096), (3, 8200)] {
        check(|case| norm_outputs(case, rows, width, true, true));
    }
}

#[test]
fn a_sampled_row_moves_as_if_only_the_steps_that_touch_it_were_taken() {
    let Backend { ops, device, .. } = Backend::named("auto").unwrap();
    let filled = |rows: usize, value: f32| Tensor::new(vec![vec![value; 4]; rows], &device).unwrap();
    let steps = [(vec![0, 2], 0.5), (vec![2], -3.0), (vec![1, 2], 2.0), (vec![0, 1, 2], -1.0)];
    let (mut table, mut optimiser) = (Parameter::new("table", filled(4, 1.0)), AdamW::new(0.1, 1e9, 0));
    for (rows, slope) in &steps {
        table.touch(rows.clone()).unwrap();
        table.gradient = Some(filled(rows.len(), *slope));
        optimiser.step(ops, vec![(&mut table, 0.1)]).unwrap();
    }
    for (row, actual) in (0..).zip(table.value.to_vec2::<f32>().unwrap()) {
        let (mut alone, mut optimiser) = (Parameter::new("row", filled(1, 1.0)), AdamW::new(0.1, 1e9, 0));
        for (_, slope) in steps.iter().filter(|(rows, _)| rows.contains(&row)) {
            alone.gradient = Some(filled(1, *slope));
            optimiser.step(ops, vec![(&mut alone, 0.1)]).unwrap();
        }
        assert_eq!([actual], alone.value.to_vec2::<f32>().unwrap()[..], "row {row}");
    }
}

#[test]
fn tiny_updates_to_bf16_weights_count_on_average() {
    // Only a GPU stores weights in bf16; without one, this checks the portable form.
    let Backend { ops, device, .. } = Backend::named("cuda").unwrap_or(Backend::portable());
    let ones = || Tensor::ones((500, 400), DType::BF16, &device).unwrap();
    let mut weight = Parameter::new("weight", ones());
    weight.gradient = Some(ones());
    // A fortieth of the gap between bf16 numbers below 1.
    AdamW::new(0.0, 1e9, 0).step(ops, vec![(&mut weight, 1e-4)]).unwrap();
    let fallen = (1.0 - weight.value.to_dtype(DType::F32).unwrap()).unwrap();
    let mean = fallen.mean_all().unwrap().to_scalar::<f32>().unwrap();
    assert!((mean - 1e-4).abs() < 1e-5, "the weights fell by {mean}");
}
