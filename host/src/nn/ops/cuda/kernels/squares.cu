// Sums of squares of many tensors in one launch: gridDim.x blocks share a tensor, and leave a sum each.

struct Buffer {
    const void* elements;
    u64 count, is_bf16;
};

template <class Element>
__device__ float squares_of(const Element* elements, u64 count) {
    u64 packs = count / N, leftover = packs * N + thread_in_grid();
    float sum = leftover < count ? float(elements[leftover]) * float(elements[leftover]) : 0;
    _Pragma("unroll 4") for (u64 pack = thread_in_grid(); pack < packs; pack += gridDim.x * blockDim.x) {
        Floats x = load(elements, pack);
        EACH(i) sum += x[i] * x[i];
    }
    return sum;
}

extern "C" __global__ void squares(float* sums, const Buffer* buffers) {
    Buffer buffer = buffers[blockIdx.y];
    float sum = buffer.is_bf16 ? squares_of(static_cast<const bf16*>(buffer.elements), buffer.count)
                               : squares_of(static_cast<const float*>(buffer.elements), buffer.count);
    sum = across_block(sum, Add());
    if (threadIdx.x == 0) sums[blockIdx.y * gridDim.x + blockIdx.x] = sum;
}
