//! The part of a parameter that one rank updates, and the optimiser's state for that part alone.

use std::cmp::Reverse;
use std::ops::Range;

use candle_core::safetensors::Load;
use candle_core::{DType, Device, Result, Tensor};
use safetensors::tensor::TensorView;

use crate::nn::ops::Update;
use crate::nn::{Ops, Parameter};
use crate::ranks;

const VALUE: &str = "value";

pub struct Share {
    /// The rank that updates the whole parameter. `None` for a sampled table, of which each rank has a stretch.
    pub owner: Option<usize>,
    pub rows: Range<usize>,
    /// `None` without any rows.
    state: Option<State>,
}

struct State {
    /// The first and the second.
    moments: [Tensor; 2],
    /// How often each row of a sampled table has been updated, on the CPU. The moments start at
    /// zero, and AdamW needs this count to correct for that.
    updates: Option<Tensor>,
}

impl Share {
    /// This rank's share of each parameter. The largest go first, each to the rank that has least so far.
    pub fn deal<'a>(parameters: impl Iterator<Item = &'a Parameter>) -> Result<Vec<Self>> {
        let parameters: Vec<&Parameter> = parameters.collect();
        let mut whole: Vec<usize> = (0..parameters.len()).filter(|&at| parameters[at].touched.is_none()).collect();
        whole.sort_by_key(|&at| Reverse(parameters[at].value.elem_count()));
        let (mut owners, mut loads) = (vec![None; parameters.len()], vec![0; ranks::count()]);
        for at in whole {
            let idlest = (0..loads.len()).min_by_key(|&rank| loads[rank]).expect("there is a rank");
            loads[idlest] += parameters[at].value.elem_count();
            owners[at] = Some(idlest);
        }
        parameters.into_iter().zip(owners).map(|(parameter, owner)| Self::new(&parameter.value, owner)).collect()
    }

    fn new(value: &Tensor, owner: Option<usize>) -> Result<Self> {
        let rows = match owner {
            None => ranks::share(0..value.dim(0)?),
            Some(owner) if owner == ranks::index() => 0..value.dim(0)?,
            Some(_) => 0..0,
        };
        let state = || -> Result<State> {
            let zeros = || value.narrow(0, rows.start, rows.len())?.zeros_like();
            let updates = owner.is_none().then(|| Tensor::zeros(rows.len(), DType::U32, &Device::Cpu)).transpose()?;
            Ok(State { moments: [zeros()?, zeros()?], updates })
        };
        Ok(Self { state: (!rows.is_empty()).then(state).transpose()?, owner, rows })
    }

    /// All that this rank saves of the parameter, by name. Each has a row for each of [`Self::rows`].
    pub fn parts(&self, parameter: &Parameter) -> Result<Vec<(&'static str, Tensor)>> {
        let Some(State { moments: [mean, variance], updates }) = &self.state else { return Ok(Vec::new()) };
        let value = parameter.value.narrow(0, self.rows.start, self.rows.len())?;
        let parts = [(VALUE, value), ("mean", mean.clone()), ("variance", variance.clone())];
        Ok(parts.into_iter().chain(updates.clone().map(|updates| ("updates", updates))).collect())
    }

    /// Takes what this rank needs of some rank's `part`, whose rows start at `first`.
    pub fn restore(&self, parameter: &Parameter, part: &str, first: usize, saved: &TensorView) -> Result<()> {
        let (target, start) = match self.parts(parameter)?.into_iter().find(|(name, _)| *name == part) {
            _ if part == VALUE => (parameter.value.clone(), 0),
            Some((_, tensor)) => (tensor, self.rows.start),
            None => return Ok(()),
        };
        let common = first.max(start)..(first + saved.shape()[0]).min(start + target.dim(0)?);
        if common.is_empty() {
            return Ok(());
        }
        let rows = saved.load(target.device())?.narrow(0, common.start - first, common.len())?;
        // Copied into place, so that a tensor of another shape or type is refused.
        target.slice_set(&rows, 0, common.start - start)
    }

    /// The other ranks only make ready for the owner's result.
    pub fn update_whole(&self, ops: &dyn Ops, parameter: &mut Parameter, update: &Update) -> Result<()> {
        if let Some(state) = &self.state {
            return ops.adamw(parameter, &state.moments, update);
        }
        parameter.changed();
        parameter.gradient.as_ref().map_or(Ok(()), Tensor::zero_set)
    }

    /// Updates the touched rows, and no other. `update` is told how many a row has had, with this one.
    pub fn update_touched<'a>(
        &self,
        ops: &dyn Ops,
        parameter: &mut Parameter,
        update: impl Fn(u32) -> Update<'a>,
    ) -> Result<()> {
        let (Some(touched), Some(gradient)) = (&parameter.touched, &parameter.gradient) else { return Ok(()) };
        let [start, end] =
            [self.rows.start, self.rows.end].map(|edge| touched.partition_point(|&row| row < edge as u32));
        // Each rank fills in its own rows, so that the sum has them all.
        let results = gradient.zeros_like()?;
        if let (Some(State { moments, updates: Some(updates) }), true) = (&self.state, start < end) {
            let own = |at: u32| touched[at as usize] - self.rows.start as u32;
            let counted = Tensor::from_iter((start as u32..end as u32).map(own), &Device::Cpu)?;
            updates.scatter_add_set(&counted, &counted.ones_like()?, 0)?;
            // Rows with the same count take the same step, and are put side by side for it.
            let counts = updates.index_select(&counted, 0)?.to_vec1::<u32>()?;
            let mut order: Vec<(u32, u32)> = counts.into_iter().zip(start as u32..).collect();
            order.sort_unstable();
            let places: Vec<u32> = order.iter().map(|&(_, at)| at).collect();
            let in_table: Vec<u32> = places.iter().map(|&at| touched[at as usize]).collect();
            let in_state: Vec<u32> = places.iter().map(|&at| own(at)).collect();

            let (values, gradients) = (ops.gather(&parameter.value, &in_table)?, ops.gather(gradient, &places)?);
            let [means, variances] = [ops.gather(&moments[0], &in_state)?, ops.gather(&moments[1], &in_state)?];
            let mut done = 0;
            for alike in order.chunk_by(|a, b| a.0 == b.0) {
                let of = |tensor: &Tensor| tensor.narrow(0, done, alike.len());
                let mut rows = Parameter::new("rows", of(&values)?);
                rows.gradient = Some(of(&gradients)?);
                ops.adamw(&mut rows, &[of(&means)?, of(&variances)?], &update(alike[0].0))?;
                done += alike.len();
            }
            ops.scatter(&moments[0], &in_state, &means)?;
            ops.scatter(&moments[1], &in_state, &variances)?;
            ops.scatter(&results, &places, &values)?;
        }
        ranks::sum(&results)?;
        ops.scatter(&parameter.value, touched, &results)?;
        gradient.zero_set()?;
        parameter.changed();
        Ok(())
    }
}
