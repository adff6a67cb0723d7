//! Matrix products through cuBLASLt, summed in f32.
//!
//! The algorithm is always its heuristic's first choice. Timing several could find a faster one,
//! but not the same one on every run.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::cuda_backend::WrapErr;
use candle_core::cuda_backend::cudarc::cublas::sys::cublasOperation_t;
use candle_core::cuda_backend::cudarc::cublaslt::result::{self as lt, CublasError};
use candle_core::cuda_backend::cudarc::cublaslt::sys::{
    self, cublasLtMatmulDescAttributes_t as Setting, cublasLtMatmulPreferenceAttributes_t as Preference,
};
use candle_core::cuda_backend::cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use candle_core::{DType, Error, Result, Tensor, bail};

use super::memory::{PACK_BYTES, address};

const WORKSPACE_BYTES: usize = 64 << 20;

/// A matrix, or its transpose.
#[derive(Clone, Copy)]
pub enum Factor<'a> {
    Plain(&'a Tensor),
    Transposed(&'a Tensor),
}

pub struct Products {
    handle: Owned<sys::cublasLtContext>,
    stream: Arc<CudaStream>,
    /// Locked because one product can be several kernels, which pass results through it.
    workspace: Mutex<CudaSlice<u8>>,
}

// SAFETY: the handle is only used under the workspace's lock, and is tied to no thread.
unsafe impl Sync for Products {}

impl Products {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        let workspace = Mutex::new(stream.alloc_zeros(WORKSPACE_BYTES).w()?);
        Ok(Self { handle: Owned(lt::create_handle().map_err(Error::wrap)?, lt::destroy_handle), stream, workspace })
    }

    /// `out = left · right + bias + addend`. The addend may be `out` itself, and `out` may be f32
    /// where the factors are bf16.
    pub fn multiply(
        &self,
        out: &Tensor,
        [left, right]: [Factor; 2],
        bias: Option<&Tensor>,
        addend: Option<&Tensor>,
    ) -> Result<()> {
        if addend.is_some_and(|addend| addend.shape() != out.shape() || addend.dtype() != out.dtype()) {
            bail!("cannot add {addend:?} to a product of the shape {:?}", out.shape())
        }
        if out.elem_count() == 0 {
            return Ok(());
        }
        // cuBLASLt's matrices are column-major, so it sees each of ours transposed: outᵀ = rightᵀ · leftᵀ.
        let [(first, first_turn), (second, second_turn)] = [right, left].map(|factor| match factor {
            Factor::Plain(matrix) => (matrix, cublasOperation_t::CUBLAS_OP_N),
            Factor::Transposed(matrix) => (matrix, cublasOperation_t::CUBLAS_OP_T),
        });
        let [a, b, c, d] = [first, second, addend.unwrap_or(out), out].map(address);
        let [a, b, c, d] = [a?, b?, c?, d?].map(|address| address as *mut c_void);
        let (a_layout, b_layout, layout) = (layout(first)?, layout(second)?, layout(out)?);
        let description = describe([first_turn, second_turn], bias.map(address).transpose()?).map_err(Error::wrap)?;
        let (preferences, scales) = (preferences().map_err(Error::wrap)?, [1f32, addend.is_some().into()]);

        let workspace = self.workspace.lock().unwrap_or_else(PoisonError::into_inner);
        self.stream.context().bind_to_thread().w()?;
        let (handle, description, a_layout, b_layout) = (self.handle.0, description.0, a_layout.0, b_layout.0);
        let [alpha, beta] = scales.each_ref().map(|scale| std::ptr::from_ref(scale).cast());
        let (scratch, stream) = (workspace.device_ptr(&self.stream).0 as *mut c_void, self.stream.cu_stream().cast());
        // SAFETY: every handle is live, and each layout was made from the tensor that it goes with.
        unsafe {
            lt::get_matmul_algo_heuristic(handle, description, a_layout, b_layout, layout.0, layout.0, preferences.0)
                .and_then(|choice| {
                    let (layout, algorithm, bytes) = (layout.0, &raw const choice.algo, WORKSPACE_BYTES);
                    lt::matmul(
                        handle,
                        description,
                        alpha,
                        beta,
                        a,
                        a_layout,
                        b,
                        b_layout,
                        c,
                        layout,
                        d,
                        layout,
                        algorithm,
                        scratch,
                        bytes,
                        stream,
                    )
                })
        }
        .map_err(|cause| Error::msg(format!("cannot multiply {second:?} by {first:?}: {cause}")))
    }
}

type Status<T = ()> = std::result::Result<T, CublasError>;

/// One of cuBLASLt's objects, with the function that destroys it.
struct Owned<T>(*mut T, unsafe fn(*mut T) -> Status);

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is live, and this is its only owner.
        unsafe { self.1(self.0) }.ok();
    }
}

fn layout(matrix: &Tensor) -> Result<Owned<sys::cublasLtMatrixLayoutOpaque_t>> {
    let (rows, width) = matrix.dims2()?;
    let dtype =
        if matrix.dtype() == DType::BF16 { sys::cudaDataType::CUDA_R_16BF } else { sys::cudaDataType::CUDA_R_32F };
    let layout = lt::create_matrix_layout(dtype, width as u64, rows as u64, width as i64).map_err(Error::wrap)?;
    Ok(Owned(layout, lt::destroy_matrix_layout))
}

fn describe(turns: [cublasOperation_t; 2], bias: Option<u64>) -> Status<Owned<sys::cublasLtMatmulDescOpaque_t>> {
    let created = lt::create_matmul_desc(sys::cublasComputeType_t::CUBLAS_COMPUTE_32F, sys::cudaDataType::CUDA_R_32F)?;
    let description = Owned(created, lt::destroy_matmul_desc);
    // SAFETY: the description is live, and cuBLASLt checks the value's size.
    let set = |setting, value: &[u8]| unsafe {
        lt::set_matmul_desc_attribute(description.0, setting, value.as_ptr().cast(), value.len())
    };
    set(Setting::CUBLASLT_MATMUL_DESC_TRANSA, &(turns[0] as u32).to_ne_bytes())?;
    set(Setting::CUBLASLT_MATMUL_DESC_TRANSB, &(turns[1] as u32).to_ne_bytes())?;
    if let Some(bias) = bias {
        let epilogue = sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS as u32;
        set(Setting::CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue.to_ne_bytes())?;
        set(Setting::CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.to_ne_bytes())?;
    }
    Ok(description)
}

fn preferences() -> Status<Owned<sys::cublasLtMatmulPreferenceOpaque_t>> {
    let preferences = Owned(lt::create_matmul_pref()?, lt::destroy_matmul_pref);
    // SAFETY: the preferences are live, and cuBLASLt checks the value's size.
    let set = |preference, value: &[u8]| unsafe {
        lt::set_matmul_pref_attribute(preferences.0, preference, value.as_ptr().cast(), value.len())
    };
    set(Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &WORKSPACE_BYTES.to_ne_bytes())?;
    // A sum that is split over blocks keeps its parts in f32.
    let splits = sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE as u32;
    set(Preference::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &splits.to_ne_bytes())?;
    for alignment in [
        Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
        Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
        Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
    ] {
        set(alignment, &(PACK_BYTES as u32).to_ne_bytes())?;
    }
    Ok(preferences)
}
