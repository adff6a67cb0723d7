// The log-softmax at a target. A block takes a row of logits.

// In one pass: each thread rescales its sum whenever its maximum rises.
__device__ float log_sum_exp(const T* row, int packs) {
    float top = LOWEST, sum = 0;
    _Pragma("unroll 2") for (int pack = threadIdx.x; pack < packs; pack += blockDim.x) {
        Floats x = load(row, pack);
        float before = top;
        EACH(i) top = fmaxf(top, x[i]);
        sum *= expf(before - top);
        EACH(i) sum += expf(x[i] - top);
    }
    float overall = across_block(top, Max());
    return overall + logf(across_block(sum * expf(top - overall), Add()));
}

extern "C" __global__ void __launch_bounds__(1024)
log_probs(float* out, const T* logits, const u32* targets, int packs) {
    const T* row = logits + u64(blockIdx.x) * packs * N;
    float normaliser = log_sum_exp(row, packs);
    if (threadIdx.x == 0) out[blockIdx.x] = float(row[targets[blockIdx.x]]) - normaliser;
}

// Replaces the logits by their gradient.
extern "C" __global__ void __launch_bounds__(1024)
log_probs_backward(T* logits, const u32* targets, const float* d_log_probs, int packs) {
    T* row = logits + u64(blockIdx.x) * packs * N;
    int target = targets[blockIdx.x];
    float d_log_prob = d_log_probs[blockIdx.x], normaliser = log_sum_exp(row, packs);
    for (int pack = threadIdx.x; pack < packs; pack += blockDim.x) {
        Floats x = load(row, pack);
        EACH(i) x[i] = d_log_prob * ((pack * N + i == target) - expf(x[i] - normaliser));
        store(row, pack, x);
    }
}
