// SwiGLU if GATED, or else GELU. A thread takes one of `count` packs of the output, whose rows have `packs`.

// Both activations are x times the share of x that they let through.
struct Share {
    float value, slope;

    __device__ Share(float x) {
        value = GATED ? 1 / (1 + expf(-x)) : 0.5f + 0.5f * erff(x * 0.70710678f);
        slope = GATED ? value * (1 - value) : 0.39894228f * expf(-0.5f * x * x);
    }
};

// Where an output's gate is. What it multiplies is `packs` further on.
__device__ u64 input_of(u32 output, u32 packs) { return GATED ? u64(output) + output / packs * packs : output; }

extern "C" __global__ void activate(u32 count, T* out, const T* input, u32 packs) {
    u32 index = thread_in_grid();
    if (index >= count) return;
    u64 at = input_of(index, packs);
    Floats x = load(input, at), up = GATED ? load(input, at + packs) : Floats{};
    EACH(i) x[i] *= Share(x[i]).value * (GATED ? up[i] : 1);
    store(out, index, x);
}

extern "C" __global__ void activate_backward(u32 count, T* d_input, const T* input, const T* d_out, u32 packs) {
    u32 index = thread_in_grid();
    if (index >= count) return;
    u64 at = input_of(index, packs);
    Floats x = load(input, at), up = GATED ? load(input, at + packs) : Floats{}, dy = load(d_out, index), dx, d_up;
    EACH(i) {
        Share share(x[i]);
        dx[i] = dy[i] * (share.value + x[i] * share.slope) * (GATED ? up[i] : 1);
        d_up[i] = dy[i] * x[i] * share.value;
    }
    store(d_input, at, dx);
    if (GATED) store(d_input, at + packs, d_up);
}
