// Layer norm if CENTRED, or else RMS norm. A block holds a row, a pack in each thread.

// Threads past the end of the row hold zeros, which change no sum.
template <class Element>
__device__ Floats load_row(const Element* matrix, u64 row, int packs) {
    return threadIdx.x < packs ? load(matrix, row * packs + threadIdx.x) : Floats{};
}

template <class Term>
__device__ float row_mean(int packs, Term term) {
    float sum = 0;
    EACH(i) sum += term(i);
    return across_block(threadIdx.x < packs ? sum : 0, Add()) / (packs * N);
}

// Returns what the row was scaled by.
__device__ float standardise(Floats& x, int packs, float epsilon) {
    float mean = CENTRED ? row_mean(packs, [&](int i) { return x[i]; }) : 0;
    EACH(i) x[i] -= mean;
    float scale = rsqrtf(row_mean(packs, [&](int i) { return x[i] * x[i]; }) + epsilon);
    EACH(i) x[i] *= scale;
    return scale;
}

extern "C" __global__ void __launch_bounds__(1024)
normalise(T* out, const T* input, const float* gains, const float* biases, int packs, float epsilon) {
    Floats x = load_row(input, blockIdx.x, packs), gain = load_row(gains, 0, packs);
    Floats bias = CENTRED ? load_row(biases, 0, packs) : Floats{};
    standardise(x, packs, epsilon);
    EACH(i) x[i] = x[i] * gain[i] + bias[i];
    if (threadIdx.x < packs) store(out, u64(blockIdx.x) * packs + threadIdx.x, x);
}

// Each block takes many rows, and leaves their part of the gains' gradient in its row of `d_gains`.
extern "C" __global__ void __launch_bounds__(1024)
normalise_backward(T* d_input, float* d_gains, const T* input, const T* d_out, const T* residual,
                   const float* gains, int rows, int packs, float epsilon) {
    Floats gain = load_row(gains, 0, packs), d_gain{};
    for (u64 row = blockIdx.x; row < rows; row += gridDim.x) {
        Floats x = load_row(input, row, packs), dy = load_row(d_out, row, packs);
        Floats dx = residual ? load_row(residual, row, packs) : Floats{};
        float scale = standardise(x, packs, epsilon);
        EACH(i) d_gain[i] += dy[i] * x[i];
        EACH(i) dy[i] *= gain[i];
        float mean = CENTRED ? row_mean(packs, [&](int i) { return dy[i]; }) : 0;
        float along = row_mean(packs, [&](int i) { return dy[i] * x[i]; });
        EACH(i) dx[i] += scale * (dy[i] - mean - x[i] * along);
        if (threadIdx.x < packs) store(d_input, row * packs + threadIdx.x, dx);
    }
    if (threadIdx.x < packs) store(d_gains, u64(blockIdx.x) * packs + threadIdx.x, d_gain);
}
