//! One transformer layer: attention, then feed-forward.
//!
//! Both families are the same chain of "normalise, transform, add". Llama adds a block's result
//! to the stream before the norm, and BERT to the stream after it. So BERT's embedding norm is
//! its first layer's first norm, and each layer's closing norm opens the next.

use candle_core::{Result, Tensor};

use super::linear::Linear;
use super::ops::{Attended, Norm};
use super::{Batch, Checkpoint, Config, Family, Ops, Parameter};

pub struct Layer {
    attention_norm: Norm,
    qkv: Linear,
    attention_out: Linear,
    mlp_norm: Norm,
    up: Linear,
    down: Linear,
}

/// What every layer needs to know of the pass that it is part of.
pub struct Pass<'a> {
    pub ops: &'a dyn Ops,
    pub config: &'a Config,
    pub batch: &'a Batch,
    /// (tokens, head width): the cosines and then the sines of each token's rotary angles.
    pub turns: Option<Tensor>,
}

/// What the backward pass needs. Each is (tokens, its width).
pub struct Activations {
    input: Tensor,
    attention_input: Tensor,
    qkv: Tensor,
    attended: Attended,
    middle: Tensor,
    mlp_input: Tensor,
    raised: Tensor,
    activated: Tensor,
}

impl Layer {
    pub fn load(checkpoint: &Checkpoint, config: &Config, index: usize) -> anyhow::Result<Self> {
        let (stem, qkv, out, mlp_norm, up, down) = match config.family {
            Family::Bert => (
                "encoder.layer",
                ["attention.self.query", "attention.self.key", "attention.self.value"],
                "attention.output.dense",
                "attention.output.LayerNorm",
                &["intermediate.dense"][..],
                "output.dense",
            ),
            Family::Llama => (
                "model.layers",
                ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
                "self_attn.o_proj",
                "post_attention_layernorm",
                &["mlp.gate_proj", "mlp.up_proj"][..],
                "mlp.down_proj",
            ),
        };
        let named = |module: &str| format!("{stem}.{index}.{module}");
        let linear = |modules: &[&str], outputs: &[usize], inputs, biased| {
            let modules: Vec<_> = modules.iter().zip(outputs).map(|(module, &rows)| (named(module), rows)).collect();
            Linear::load(checkpoint, &modules, inputs, biased)
        };
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let (queries, keys) = (config.heads.query_width(), config.heads.key_width());
        Ok(Self {
            attention_norm: norm_before(checkpoint, config, index)?,
            qkv: linear(&qkv, &[queries, keys, keys], hidden, config.attention_bias)?,
            attention_out: linear(&[out], &[hidden], queries, config.attention_bias)?,
            mlp_norm: load_norm(checkpoint, config, &named(mlp_norm))?,
            up: linear(up, &[inner; 2], hidden, config.mlp_bias)?,
            down: linear(&[down], &[hidden], inner, config.mlp_bias)?,
        })
    }

    /// Everything but the layer's last product, which its backward pass does not need.
    pub fn activations(&self, pass: &Pass, input: Tensor, cache: Option<&Tensor>) -> Result<Activations> {
        let (ops, heads) = (pass.ops, pass.config.heads);
        let attention_input = ops.norm(&input, &self.attention_norm)?;
        let qkv = pass.rotate(self.qkv.forward(ops, &attention_input, None)?, false)?;
        let attended = ops.attention(&qkv, cache, pass.batch, heads)?;
        let middle = self.attention_out.forward(ops, &attended.output, Some(pass.skip(&input, &attention_input)))?;

        let mlp_input = ops.norm(&middle, &self.mlp_norm)?;
        let raised = self.up.forward(ops, &mlp_input, None)?;
        let activated = ops.activate(&raised, pass.config.activation())?;
        Ok(Activations { input, attention_input, qkv, attended, middle, mlp_input, raised, activated })
    }

    pub fn output(&self, pass: &Pass, saved: &Activations) -> Result<Tensor> {
        self.down.forward(pass.ops, &saved.activated, Some(pass.skip(&saved.middle, &saved.mlp_input)))
    }

    /// Adds to the parameters' gradients, and returns the input's.
    pub fn backward(&self, pass: &Pass, saved: Activations, d_output: &Tensor) -> Result<Tensor> {
        let (ops, heads) = (pass.ops, pass.config.heads);
        let d_activated = self.down.backward(ops, &saved.activated, d_output, None)?;
        let d_raised = ops.activate_backward(&saved.raised, pass.config.activation(), &d_activated)?;
        let (to_stream, to_normed) = pass.skip_backward(d_output);
        let d_mlp_input = self.up.backward(ops, &saved.mlp_input, &d_raised, to_normed)?;
        let d_middle = ops.norm_backward(&saved.middle, &self.mlp_norm, &d_mlp_input, to_stream)?;

        let d_attended = self.attention_out.backward(ops, &saved.attended.output, &d_middle, None)?;
        let d_qkv =
            pass.rotate(ops.attention_backward(&saved.qkv, &saved.attended, pass.batch, heads, &d_attended)?, true)?;
        let (to_stream, to_normed) = pass.skip_backward(&d_middle);
        let d_attention_input = self.qkv.backward(ops, &saved.attention_input, &d_qkv, to_normed)?;
        ops.norm_backward(&saved.input, &self.attention_norm, &d_attention_input, to_stream)
    }

    pub fn trains_adapters(&self) -> bool {
        self.qkv.trains_adapter()
    }

    pub fn linears(&mut self) -> [&mut Linear; 4] {
        [&mut self.qkv, &mut self.attention_out, &mut self.up, &mut self.down]
    }

    pub fn parameters(&mut self) -> impl Iterator<Item = &mut Parameter> {
        let linears = [&mut self.qkv, &mut self.attention_out, &mut self.up, &mut self.down];
        let norms = [&mut self.attention_norm, &mut self.mlp_norm];
        linears.into_iter().flat_map(Linear::parameters).chain(norms.into_iter().flat_map(Norm::parameters))
    }
}

impl Pass<'_> {
    /// What a block's result is added to.
    fn skip<'t>(&self, stream: &'t Tensor, normed: &'t Tensor) -> &'t Tensor {
        if self.config.family == Family::Bert { normed } else { stream }
    }

    /// Sends a gradient back along [`Self::skip`]: to the stream, or to its normed form.
    fn skip_backward<'t>(&self, gradient: &'t Tensor) -> (Option<&'t Tensor>, Option<&'t Tensor>) {
        if self.config.family == Family::Bert { (None, Some(gradient)) } else { (Some(gradient), None) }
    }

    fn rotate(&self, qkv: Tensor, backward: bool) -> Result<Tensor> {
        match &self.turns {
            Some(turns) => self.ops.rotate(qkv, turns, self.config.heads, backward),
            None => Ok(qkv),
        }
    }
}

/// The norm that opens layer `index`, or closes the model when there is no such layer.
pub fn norm_before(checkpoint: &Checkpoint, config: &Config, index: usize) -> anyhow::Result<Norm> {
    let module = match config.family {
        Family::Bert if index == 0 => "embeddings.LayerNorm".into(),
        Family::Bert => format!("encoder.layer.{}.output.LayerNorm", index - 1),
        Family::Llama if index == config.layers => "model.norm".into(),
        Family::Llama => format!("model.layers.{index}.input_layernorm"),
    };
    load_norm(checkpoint, config, &module)
}

fn load_norm(checkpoint: &Checkpoint, config: &Config, module: &str) -> anyhow::Result<Norm> {
    let vector = |name| checkpoint.parameter(&format!("{module}.{name}"), config.hidden_size, None);
    let bias = (config.family == Family::Bert).then(|| vector("bias")).transpose()?;
    Ok(Norm { gain: vector("weight")?, bias, epsilon: config.epsilon })
}
