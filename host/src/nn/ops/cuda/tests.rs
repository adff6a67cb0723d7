//! What the tests of single ops cannot show. These need a GPU.

use anyhow::Result;
use candle_core::{DType, Device, Tensor};
use rand::Rng;
use serde_json::json;

use crate::nn::{Backend, Batch, Checkpoint, Config, Lora, Precision, Transformer};
use crate::seed;

/// A tiny model's hidden states, and then each of its gradients.
fn pass(backend: &Backend, family: &str, precision: Precision, lora: Option<Lora>) -> Result<Vec<Vec<f32>>> {
    let config = Config::parse(&json!({
        "model_type": family, "hidden_size": 128, "intermediate_size": 136, "num_hidden_layers": 2,
        "num_attention_heads": 4, "vocab_size": 101, "max_position_embeddings": 128,
    }))?;
    let checkpoint = Checkpoint::random(&backend.device, precision);
    let mut model = Transformer::load(config, &checkpoint, backend)?;
    lora.map_or(Ok(()), |lora| model.adapt(&checkpoint, lora, 0))?;

    // Each device draws its own random weights, so both get these instead.
    let mut random = seed::generator(0, "weights", 0);
    let mut like = |tensor: &Tensor, bound: f32| {
        let values = (0..tensor.elem_count()).map(|_| random.random_range(-bound..bound)).collect();
        Tensor::from_vec(values, tensor.shape(), tensor.device())?.to_dtype(tensor.dtype())
    };
    for parameter in model.parameters() {
        parameter.value = like(&parameter.value, if parameter.value.rank() == 1 { 1.0 } else { 0.15 })?;
    }
    model.trainable().into_iter().try_for_each(|parameter| parameter.unfreeze())?;

    let (mut batch, tokens) = (Batch::default(), (0..70).map(|at| at * at % 101).collect::<Vec<_>>());
    batch.push(&tokens[..9]);
    batch.push(&tokens);
    if family == "llama" {
        batch.push_continuation(&tokens[30..35]);
    }
    let (hidden, tape) = model.forward_taped(&batch, false)?;
    model.backward(&batch, tape, &like(&hidden, 1.0)?)?;
    let gradients = model.trainable().into_iter().filter_map(|parameter| parameter.gradient.clone());
    [hidden].into_iter().chain(gradients).map(|x| Ok(x.flatten_all()?.to_dtype(DType::F32)?.to_vec1()?)).collect()
}

#[test]
fn a_whole_pass_matches_the_portable_form_and_repeats_exactly() -> Result<()> {
    let (gpu, narrow) = (Backend::named("cuda")?, Some(Lora { rank: 3, alpha: 1.0 }));
    for (family, precision, lora) in [
        ("bert", Precision::F32, None),
        ("llama", Precision::F32, None),
        ("llama", Precision::Bf16, None),
        ("llama", Precision::Bf16, narrow),
    ] {
        let (actual, expected) =
            (pass(&gpu, family, precision, lora)?, pass(&Backend::portable(), family, Precision::F32, lora)?);
        assert!(actual == pass(&gpu, family, precision, lora)?, "{family} in {precision:?} varies");
        for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            let squared_error: f32 = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
            // The output embeddings take no part, so their gradient is 0.
            let error = (squared_error / expected.iter().map(|x| x * x).sum::<f32>().max(f32::MIN_POSITIVE)).sqrt();
            assert!(error < 0.04, "output {index} of {family} in {precision:?} with {lora:?} is off by {error}");
        }
    }
    Ok(())
}

#[test]
fn what_a_kernel_would_misread_is_refused() -> Result<()> {
    let Backend { ops, device, .. } = Backend::named("cuda")?;
    let table = Tensor::zeros((4, 8), DType::F32, &device)?;
    assert!(ops.gather(&table, &[3]).is_ok());
    assert!(ops.gather(&table, &[4]).is_err());
    assert!(ops.scatter_add(&table, &[0, 1, 2, 4], &table.copy()?).is_err());
    assert!(ops.log_probs(&table, &[0, 0, 0, 8]).is_err());
    assert!(ops.gather(&table.t()?, &[0]).is_err());
    assert!(ops.gather(&table.to_device(&Device::Cpu)?, &[0]).is_err());
    Ok(())
}
