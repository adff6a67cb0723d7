//! Training throughput on a model with random weights: the job that `peers/train_step.py` gives
//! PyTorch. A step is forward, loss, backward, clipping and AdamW.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use candle_core::Tensor;
use clap::Parser;
use gr::model::{Atomic, Example, Head, Model};
use gr::nn::{AdamW, Backend, Checkpoint, Config, Family, Pooling, Precision, Transformer};
use gr::records::Spool;
use gr::train::{Supervised, accumulate};
use rand::Rng;
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const IDENTIFIERS: usize = 6600;

#[derive(Parser)]
struct Args {
    /// e5-small, 135m or 7b
    #[arg(default_value = "e5-small")]
    shape: String,
    #[arg(default_value_t = 128)]
    rows: usize,
    #[arg(default_value_t = 24)]
    length: usize,
    #[arg(long, default_value_t = 8)]
    steps: usize,
    #[arg(long, default_value = "auto")]
    device: String,
    #[arg(long)]
    bf16_weights: bool,
    #[arg(long)]
    checkpointing: bool,
    #[arg(long)]
    tokens_at_once: Option<usize>,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn config(shape: &str) -> Result<Config> {
    let (family, [hidden, inner, layers, heads, key_heads, vocabulary, positions], tied) = match shape {
        "e5-small" => ("bert", [384, 1536, 12, 12, 12, 30522, 512], true),
        "135m" => ("llama", [576, 1536, 30, 9, 3, 49152, 2048], true),
        "7b" => ("llama", [4096, 14336, 32, 32, 8, 32768, 2048], false),
        _ => bail!("unknown shape {shape}"),
    };
    Config::parse(&json!({
        "model_type": family, "hidden_size": hidden, "intermediate_size": inner, "num_hidden_layers": layers,
        "num_attention_heads": heads, "num_key_value_heads": key_heads, "vocab_size": vocabulary,
        "max_position_embeddings": positions, "tie_word_embeddings": tied,
    }))
}

fn run(args: &Args) -> Result<()> {
    let (backend, config) = (Backend::named(&args.device)?, config(&args.shape)?);
    let (encoder, free_before) = (config.family == Family::Bert, backend.free_memory()?);
    let mut random = gr::seed::generator(0, "tokens", 0);
    // An encoder picks one atomic identifier; a decoder takes its loss on every token.
    let example = |_| Example {
        negatives: 0,
        input: (0..args.length).map(|_| random.random_range(0..config.vocab_size as u32)).collect(),
        identifiers: if encoder { vec![random.random_range(0..IDENTIFIERS)] } else { Vec::new() },
    };
    let (examples, mut spool): (Vec<_>, _) =
        ((0..args.rows).map(example).collect(), Spool::scratch(&std::env::temp_dir())?);
    spool.extend(examples.clone())?;
    let objective = Supervised { examples: spool.finish()?, input_loss: !encoder };

    let rows = Tensor::rand(-1f32, 1.0, (if encoder { IDENTIFIERS } else { 1 }, config.hidden_size), &backend.device)?;
    let checkpoint =
        Checkpoint::random(&backend.device, if args.bf16_weights { Precision::Bf16 } else { Precision::F32 });
    let head = Head::Atomic(Atomic::new(rows, Pooling::Mean, 50.0)?);
    let mut model = Model::new(Transformer::load(config, &checkpoint, &backend)?, head);
    model.checkpointing = args.checkpointing;
    model.tokens_at_once = args.tokens_at_once.unwrap_or(model.tokens_at_once);
    model.trainable().try_for_each(|parameter| parameter.unfreeze())?;

    let (batch, mut optimiser) = ((0..args.rows).collect::<Vec<_>>(), AdamW::new(0.01, 1.0, 0));
    let mut time = |steps: usize| -> Result<f64> {
        let start = Instant::now();
        for _ in 0..steps {
            // A time would mean nothing if the arithmetic had gone wrong.
            ensure!(accumulate(&model, &objective, &batch, &examples)?.is_finite(), "the loss is not finite");
            optimiser.step(backend.ops, model.trainable().map(|parameter| (parameter, 1e-5)).collect())?;
        }
        backend.device.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    };
    time(2)?;
    let rate = (args.steps * args.rows * args.length) as f64 / time(args.steps)?;
    let memory =
        (free_before + backend.idle_memory()?).saturating_sub(backend.free_memory()?) as f64 / f64::from(1 << 30);
    println!("{} {}x{} gr ({backend}): {rate:.0} tokens/s, {memory:.1} GiB", args.shape, args.rows, args.length);
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    rayon::scope(|_| run(&args))
}
