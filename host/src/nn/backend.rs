//! Where tensors live, and which forms of the ops run there.

use std::fmt::{self, Display};

use anyhow::Result;
use candle_core::{DType, Device};

use super::ops::{Cpu, Ops, Portable};
use crate::error::bad_input;
use crate::ranks;

#[derive(Clone)]
pub struct Backend {
    pub device: Device,
    pub ops: &'static dyn Ops,
    /// The type of activations.
    pub dtype: DType,
}

impl Backend {
    /// Opens `auto`, `cpu`, `cuda` or `cuda:N`. `auto` takes a GPU, if this build can use one.
    pub fn named(name: &str) -> Result<Self> {
        let refuse = |cause: &dyn Display, hint| bad_input(format!("cannot use the device {name:?}"), cause, hint);
        let ordinal = match name {
            "auto" => return Ok(Self::cuda(own_gpu()).unwrap_or_else(|_| Self::cpu())),
            "cpu" => return Ok(Self::cpu()),
            "cuda" => Some(own_gpu()),
            _ => name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()),
        };
        let ordinal = ordinal.ok_or_else(|| refuse(&"there is no such device", "use auto, cpu, cuda or cuda:N"))?;
        Self::cuda(ordinal)
            .map_err(|cause| refuse(&cause, "use --device cpu, or a build with --features cuda on an NVIDIA GPU"))
    }

    /// The fused CPU forms, with bf16 matrix products where the processor has them.
    pub fn cpu() -> Self {
        Self { ops: Cpu::fastest(), ..Self::portable() }
    }

    /// The fused CPU forms, all in f32.
    pub fn cpu_f32() -> Self {
        Self { ops: Cpu::exact(), ..Self::portable() }
    }

    /// Plain candle operations on the CPU, in f32: the oracle for every fused form.
    pub fn portable() -> Self {
        Self { device: Device::Cpu, ops: &Portable, dtype: DType::F32 }
    }

    #[cfg(feature = "cuda")]
    fn cuda(ordinal: usize) -> candle_core::Result<Self> {
        let ops = super::ops::cuda::Cuda::get(ordinal)?;
        Ok(Self { device: ops.device.clone(), ops, dtype: DType::BF16 })
    }

    #[cfg(not(feature = "cuda"))]
    fn cuda(_ordinal: usize) -> candle_core::Result<Self> {
        Err(candle_core::Error::NotCompiledWithCudaSupport)
    }

    /// How many tokens to run at once: few enough for a CPU's caches, or enough to fill a GPU.
    pub fn tokens_at_once(&self) -> usize {
        if self.device.is_cpu() { 1536 } else { 16384 }
    }

    /// Bytes of memory that a run could still take.
    pub fn free_memory(&self) -> Result<u64> {
        #[cfg(feature = "cuda")]
        if let Device::Cuda(device) = &self.device {
            return Ok(device.cuda_stream().context().mem_get_info()?.0 as u64 + self.idle_memory()?);
        }
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        Ok(system.available_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory)))
    }

    /// The part of [`Self::free_memory`] that was used before, and that a GPU keeps for this process.
    pub fn idle_memory(&self) -> Result<u64> {
        #[cfg(feature = "cuda")]
        if let Device::Cuda(device) = &self.device {
            return Ok(super::ops::cuda::idle_bytes(device.cuda_stream().context())?);
        }
        Ok(0)
    }
}

/// The first, or with several ranks on a machine, one for each. A scheduler may show each rank only its own.
fn own_gpu() -> usize {
    #[cfg(feature = "cuda")]
    if let Ok(1) = cudarc::driver::CudaContext::device_count() {
        return 0;
    }
    ranks::seat().local_index
}

impl Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.device.location() {
            candle_core::DeviceLocation::Cuda { gpu_id } => write!(f, "cuda:{gpu_id}, {}", self.ops.name()),
            _ => write!(f, "cpu, {} threads, {}", rayon::current_num_threads(), self.ops.name()),
        }
    }
}
