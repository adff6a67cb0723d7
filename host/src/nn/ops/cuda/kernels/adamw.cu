// One AdamW step, which also zeroes the gradient and refreshes the bf16 `copy`, if there is one.

// SplitMix64's output function.
__device__ u64 scramble(u64 x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

// A number that T holds exactly, and that is `x` on average.
__device__ float round_stochastically(float x, unsigned short noise) {
    // Noise would carry a NaN over into a zero.
    if (sizeof(T) == sizeof(float) || x != x) return x;
    return __uint_as_float((__float_as_uint(x) + noise) & 0xffff0000);
}

extern "C" __global__ void adamw(u32 count, T* values, T* gradients, T* means, T* variances, bf16* copy,
                                 const float* gradient_scale, float first_beta, float second_beta, float epsilon,
                                 float kept, float step_size, float variance_scale, u64 seed) {
    u64 pack = thread_in_grid();
    if (pack >= count) return;
    Floats value = load(values, pack), gradient = load(gradients, pack);
    Floats mean = load(means, pack), variance = load(variances, pack);
    EACH(i) {
        float clipped = gradient[i] * *gradient_scale;
        float m = first_beta * mean[i] + (1 - first_beta) * clipped;
        float v = second_beta * variance[i] + (1 - second_beta) * clipped * clipped;
        float exact = kept * value[i] - step_size * m / (sqrtf(variance_scale * v) + epsilon);
        u64 noise = scramble(seed + (pack * N + i) * 0x9e3779b97f4a7c15);
        value[i] = round_stochastically(exact, noise);
        mean[i] = round_stochastically(m, noise >> 16);
        variance[i] = round_stochastically(v, noise >> 32);
    }
    store(values, pack, value);
    store(gradients, pack, Floats{});
    store(means, pack, mean);
    store(variances, pack, variance);
    if (copy) store(copy, pack, value);
}
