//! Compiles a kernel's source for this GPU with NVRTC, and keeps the result on disk.

use std::ffi::{CStr, CString};
use std::io::Write;
use std::path::Path;

use candle_core::cuda_backend::cudarc::nvrtc::{result as nvrtc, sys};
use candle_core::{Error, Result};
use sha2::{Digest, Sha256};

/// Machine code for a GPU with the given compute capability.
pub fn machine_code(source: &str, (major, minor): (i32, i32)) -> Result<Vec<u8>> {
    let options = [&format!("--gpu-architecture=sm_{major}{minor}"), "--std=c++17", "--use_fast_math"];
    let mut version = [0; 2];
    let [major, minor] = &mut version;
    // SAFETY: both pointers are to live integers.
    unsafe { sys::nvrtcVersion(major, minor) }.result().map_err(Error::wrap)?;
    let name = hex::encode(Sha256::digest(format!("{version:?} {options:?} {source}")));
    let path = dirs::cache_dir().map(|cache| cache.join("gr").join("kernels").join(name).with_extension("cubin"));
    if let Some(code) = path.as_ref().and_then(|path| std::fs::read(path).ok()) {
        return Ok(code);
    }
    let code = compile(source, &options)?;
    // A cache that cannot be written only costs time.
    path.and_then(|path| keep(&path, &code).ok());
    Ok(code)
}

fn compile(source: &str, options: &[&str]) -> Result<Vec<u8>> {
    let source = CString::new(source).map_err(Error::wrap)?;
    let program = nvrtc::create_program(&source, None).map_err(Error::wrap)?;
    // SAFETY: the program lives until the end of the block, and the buffer has the size that NVRTC asks for.
    unsafe {
        let code = nvrtc::compile_program(program, options).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &raw mut size).result()?;
            let mut code = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result().map(|()| code)
        });
        let log =
            nvrtc::get_program_log(program).map(|log| CStr::from_ptr(log.as_ptr()).to_string_lossy().into_owned());
        nvrtc::destroy_program(program).map_err(Error::wrap)?;
        code.map_err(|cause| Error::msg(format!("cannot compile a CUDA kernel: {cause}\n{}", log.unwrap_or_default())))
    }
}

/// The file appears whole or not at all, since the driver trusts what it loads.
fn keep(path: &Path, code: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().expect("the cache is a folder");
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
