//! Logits, gradients and loss curves against PyTorch's, and the equalities that batching must keep.

use candle_core::{DType, Device, Tensor};
use candle_transformers::models::bert;
use gr::model::{Example, Head, Model};
use gr::nn::{AdamW, Backend, Batch, Config};
use gr::records::{Records, Spool};
use gr::train::{Contrastive, Objective, Preference, Rpo, Supervised, accumulate};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Case, Job, assert_close, backends, floats, gradients};

fn loss_of(model: &Model, objective: &dyn Objective, batch: &[usize]) -> f32 {
    accumulate(model, objective, batch, &objective.examples().pick(batch.iter().copied()).unwrap()).unwrap()
}

fn whole_batch(model: &Model, objective: &dyn Objective) -> f32 {
    loss_of(model, objective, &Vec::from_iter(0..objective.examples().len()))
}

fn spooled<T: Serialize + DeserializeOwned>(examples: impl IntoIterator<Item = T>) -> Records<T> {
    let mut spool = Spool::scratch(env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    spool.extend(examples).unwrap();
    spool.finish().unwrap()
}

fn supervised(case: Case) -> Supervised {
    Supervised { examples: spooled(Job::read().examples()), input_loss: case.input_loss() }
}

#[test]
fn logits_match_pytorch() {
    let job = Job::read();
    for (case, (backend, tolerance)) in
        Case::ALL.into_iter().flat_map(|case| backends().map(move |backend| (case, backend)))
    {
        let Model { transformer, head, .. } = case.model(&backend);
        let (name, actual) = if let Head::Atomic(atomic) = head {
            ("log_probs", atomic.log_probs(&transformer, &job.inputs).unwrap().concat())
        } else {
            let mut batch = Batch::default();
            let last_rows: Vec<u32> = job.inputs.iter().map(|input| batch.push(input).end as u32 - 1).collect();
            let hidden = backend.ops.gather(&transformer.forward(&batch, None).unwrap(), &last_rows).unwrap();
            ("logits", floats(&backend.ops.linear(&hidden, transformer.lm_head(), None, None).unwrap()))
        };
        assert_close(format!("{case:?} on {backend}"), &actual, &floats(&case.expected()[name]), tolerance);
    }
}

#[test]
fn hidden_states_match_candle_transformers() {
    let (folder, input) = (Case::Bert.folder(), &Job::read().inputs[2]);
    let weights = candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu).unwrap();
    let config = gr::files::read_json(&folder.join("config.json")).unwrap();
    let stock =
        bert::BertModel::load(candle_nn::VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu), &config).unwrap();
    let tokens = Tensor::new(&input[..], &Device::Cpu).unwrap().unsqueeze(0).unwrap();
    let expected = stock.forward(&tokens, &tokens.zeros_like().unwrap(), None).unwrap();

    let mut batch = Batch::default();
    batch.push(input);
    let actual = Case::Bert.model(&Backend::cpu_f32()).transformer.forward(&batch, None).unwrap();
    assert_close("the hidden states", &floats(&actual), &floats(&expected), 1e-5);
}

#[test]
fn gradients_and_ten_steps_match_pytorch() {
    let job = Job::read();
    for (case, (backend, tolerance)) in
        Case::ALL.into_iter().flat_map(|case| backends().map(move |backend| (case, backend)))
    {
        let (mut model, expected) = (case.unfrozen(&backend), case.expected());
        let (mut optimiser, mut losses) = (AdamW::new(job.decay, job.clip, 0), Vec::new());
        for step in 0..10 {
            losses.push(whole_batch(&model, &supervised(case)));
            if step == 0 {
                let gradients = gradients(&mut model);
                assert_eq!(gradients.len(), expected.keys().filter(|name| name.starts_with("gradient.")).count());
                for (name, actual) in gradients {
                    assert_close(
                        format!("{case:?}'s {name} on {backend}"),
                        &actual,
                        &floats(&expected[&format!("gradient.{name}")]),
                        tolerance,
                    );
                }
            }
            optimiser.step(backend.ops, model.trainable().map(|parameter| (parameter, job.rate)).collect()).unwrap();
        }
        assert_close(format!("{case:?}'s losses on {backend}"), &losses, &floats(&expected["losses"]), tolerance / 4.0);
    }
}

#[test]
fn a_packed_example_scores_as_it_does_alone() {
    for case in Case::ALL {
        let model = case.model(&Backend::cpu());
        let score = |examples: &[Example]| model.score(examples, false).unwrap().log_probs().unwrap();
        // Identifiers that share one pass over their input, against a pass for each.
        let packed: Vec<_> = Job::read().inputs.into_iter().map(|input| Example::new(input, vec![6, 0, 2])).collect();
        let singles = packed.iter().flat_map(|example| {
            example.identifiers.iter().map(|&id| Example { identifiers: vec![id], ..example.clone() })
        });
        let alone: Vec<f32> = singles.flat_map(|example| score(&[example])).collect();
        assert_close(format!("{case:?}"), &score(&packed), &alone, 1e-3);

        let objective = supervised(case);
        let count = objective.examples.len();
        let alone: f32 = (0..count).map(|index| loss_of(&model, &objective, &[index])).sum();
        assert_close(format!("{case:?}'s loss"), &[whole_batch(&model, &objective)], &[alone / count as f32], 1e-5);
    }
}

fn preference(mut model: Model, softmax_rows: usize) -> Preference {
    let identifiers = [vec![3, 0], vec![0, 6, 5, 1], vec![6, 2], vec![2, 1, 3]];
    let example = |((input, identifiers), negatives)| Example { input, identifiers, negatives };
    let examples = Job::read().inputs.into_iter().zip(identifiers).zip([1, 2, 1, 2]).map(example);
    let rpo = Rpo { beta: 0.5, alpha: 0.3 };
    Preference::new(&mut model, spooled(examples), rpo, softmax_rows, env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap()
}

#[test]
fn a_sampled_reference_gives_the_loss_of_the_whole_one() {
    let model = || Case::Bert.model(&Backend::cpu_f32());
    let [sampled, whole] = [1, usize::MAX].map(|rows| whole_batch(&model(), &preference(model(), rows)));
    assert_close("the loss", &[sampled], &[whole], 1e-5);
}

#[test]
fn accumulated_and_checkpointed_gradients_equal_the_whole_batchs() {
    for case in Case::ALL {
        let objectives: [&dyn Objective; 2] =
            [&supervised(case), &preference(case.model(&Backend::cpu_f32()), usize::MAX)];
        for objective in objectives {
            let mut whole = case.unfrozen(&Backend::cpu_f32());
            let mut pieces = Model { tokens_at_once: 8, checkpointing: true, ..case.unfrozen(&Backend::cpu_f32()) };
            assert_close("the loss", &[whole_batch(&pieces, objective)], &[whole_batch(&whole, objective)], 1e-5);
            let expected = gradients(&mut whole);
            for (name, actual) in gradients(&mut pieces) {
                assert_close(format!("{case:?}'s {name}"), &actual, &expected[&name], 1e-4);
            }
        }
    }
}

#[track_caller]
fn check_slope(case: Case, objective: &dyn Objective) {
    const STEP: f64 = 1e-3;
    let backend = Backend::cpu_f32();
    let mut model = case.unfrozen(&backend);
    whole_batch(&model, objective);
    let length = gradients(&mut model).values().flatten().map(|x| x * x).sum::<f32>().sqrt();
    let mut loss_at = |distance: f64| {
        let mut moved = case.unfrozen(&backend);
        for (parameter, start) in moved.trainable().zip(model.trainable()) {
            parameter.value =
                (&start.value + start.gradient.as_ref().unwrap() * (distance / f64::from(length))).unwrap();
        }
        whole_batch(&moved, objective)
    };
    let slope = (loss_at(STEP) - loss_at(-STEP)) / (2.0 * STEP as f32);
    assert_close(format!("{case:?}'s slope"), &[slope], &[length], 5e-3);
}

#[test]
fn the_rpo_gradient_is_the_slope_of_its_loss() {
    for case in Case::ALL {
        check_slope(case, &preference(case.model(&Backend::cpu_f32()), usize::MAX));
    }
}

#[test]
fn the_contrastive_gradient_is_the_slope_of_its_loss() {
    let inputs = Job::read().inputs;
    let passages = [(0, 5), (1, 2), (0, 5)].map(|(at, unit)| Example::new(inputs[at].clone(), vec![unit]));
    let queries = [2, 3, 1].map(|at| vec![inputs[at].clone()]);
    check_slope(Case::Bert, &Contrastive { passages: spooled(passages), queries: spooled(queries) });
}

#[test]
fn a_config_that_would_be_computed_wrongly_is_refused() {
    let cases = [
        (Case::Bert, "hidden_act", json!("relu")),
        (Case::Bert, "position_embedding_type", json!("relative_key")),
        (Case::Bert, "model_type", json!("roberta")),
        (Case::Llama, "rope_parameters", json!({"rope_type": "yarn"})),
        (Case::Mistral, "quantization_config", json!({"bits": 4})),
        (Case::Mistral, "num_attention_heads", json!(0)),
    ];
    for (case, field, value) in cases {
        let mut config: serde_json::Value = gr::files::read_json(&case.folder().join("config.json")).unwrap();
        config[field] = value;
        assert!(Config::parse(&config).is_err(), "{field} was accepted");
    }
}
