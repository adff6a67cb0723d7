//! Finds and launches kernels. A source is compiled when first used, once for each set of macros.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::cuda_backend::WrapErr;
use candle_core::cuda_backend::cudarc::driver::sys::CUfunction_attribute;
use candle_core::cuda_backend::cudarc::driver::{CudaFunction, CudaModule, CudaStream, LaunchConfig, PushKernelArg};
use candle_core::cuda_backend::cudarc::nvrtc::Ptx;
use candle_core::{DType, Error, Result, Tensor};

use super::compile::machine_code;
use super::memory::{PACK_BYTES, address};

pub const WARP: usize = 32;
pub const LARGEST_BLOCK: usize = 1024;

/// The text of some files in `kernels/`.
macro_rules! source {
    ($($file:literal),+) => {
        $crate::nn::ops::cuda::launch::Source {
            name: concat!($($file),+),
            text: concat!(include_str!("kernels/common.cuh"), $(include_str!(concat!("kernels/", $file))),+),
        }
    };
}
pub(super) use source;

#[derive(Clone, Copy)]
pub struct Source {
    pub name: &'static str,
    pub text: &'static str,
}

/// How a row is cut into the packs that threads move: the kernels' `T` and `N`.
#[derive(Clone, Copy)]
pub struct Packs {
    dtype: DType,
    pub size: usize,
    pub count: usize,
}

impl Packs {
    pub fn new(dtype: DType, width: usize) -> Self {
        let widest = PACK_BYTES / dtype.size_in_bytes();
        let size = if width.is_multiple_of(widest) { widest } else { 1 };
        Self { dtype, size, count: width / size }
    }

    pub fn of_rows(matrix: &Tensor) -> Result<Self> {
        Ok(Self::new(matrix.dtype(), matrix.dim(1)?))
    }

    /// The whole warps that have a thread for each pack.
    pub fn threads(self) -> usize {
        self.count.next_multiple_of(WARP)
    }
}

pub struct Kernels {
    stream: Arc<CudaStream>,
    /// By their source's name and their macros.
    modules: Mutex<HashMap<(&'static str, String), Arc<CudaModule>>>,
}

impl Kernels {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { stream, modules: Mutex::default() }
    }

    /// `define` is the name and the value of one more macro, or is empty.
    pub fn get(&self, source: Source, name: &str, packs: Packs, define: &str) -> Result<Kernel<'_>> {
        let more = if define.is_empty() { "" } else { "#define" };
        let key =
            (source.name, format!("#define T {}\n#define N {}\n{more} {define}\n", packs.dtype.as_str(), packs.size));
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if !modules.contains_key(&key) {
            let context = self.stream.context();
            let code = machine_code(&[&key.1, source.text].concat(), context.compute_capability().w()?)?;
            modules.insert(key.clone(), context.load_module(Ptx::from_binary(code)).w()?);
        }
        self.stream.context().bind_to_thread().w()?;
        Ok(Kernel { stream: &self.stream, function: modules[&key].load_function(name).w()?, shared_bytes: 0 })
    }
}

pub struct Kernel<'a> {
    stream: &'a CudaStream,
    function: CudaFunction,
    shared_bytes: u32,
}

impl Kernel<'_> {
    pub fn with_shared_bytes(self, bytes: usize) -> Result<Self> {
        let most = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        self.function.set_attribute(most, bytes as i32).w()?;
        Ok(Self { shared_bytes: bytes as u32, ..self })
    }

    /// Queues the kernel. `arguments` must match its parameters.
    pub fn launch(&self, grid: [usize; 2], block: [usize; 2], arguments: &[&dyn Argument]) -> Result<()> {
        if grid.contains(&0) {
            return Ok(());
        }
        let words = arguments.iter().map(|argument| argument.word()).collect::<Result<Vec<_>>>()?;
        let mut builder = self.stream.launch_builder(&self.function);
        for word in &words {
            builder.arg(word);
        }
        let [grid_dim, block_dim] = [grid, block].map(|[x, y]| (x as u32, y as u32, 1));
        // SAFETY: kernels touch only the GPU's memory, and one stream orders them with every allocation.
        unsafe { builder.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: self.shared_bytes }) }.w()?;
        Ok(())
    }

    /// Launches at least `count` threads, and passes `count` before the other arguments.
    pub fn for_each(&self, count: usize, arguments: &[&dyn Argument]) -> Result<()> {
        const BLOCK: usize = 256;
        self.launch([count.div_ceil(BLOCK), 1], [BLOCK, 1], &[&[&count as &dyn Argument], arguments].concat())
    }
}

/// A kernel's argument. The driver reads a 32-bit one from the low half of the word.
pub trait Argument {
    fn word(&self) -> Result<u64>;
}

impl Argument for Tensor {
    fn word(&self) -> Result<u64> {
        address(self)
    }
}

impl Argument for Option<&Tensor> {
    fn word(&self) -> Result<u64> {
        self.map_or(Ok(0), address)
    }
}

/// As an `int`.
impl Argument for usize {
    fn word(&self) -> Result<u64> {
        i32::try_from(*self).map(|_| *self as u64).map_err(|_| Error::msg(format!("{self} is too many for a kernel")))
    }
}

impl Argument for u64 {
    fn word(&self) -> Result<u64> {
        Ok(*self)
    }
}

impl Argument for f32 {
    fn word(&self) -> Result<u64> {
        Ok(self.to_bits().into())
    }
}
