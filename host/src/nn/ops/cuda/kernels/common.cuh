// Goes before every kernel's source, which includes nothing: users may lack CUDA's headers.
//
// The host defines T, the type of the elements, and N, how many a thread moves at once. Such a
// "pack" fills 16 bytes, or is one element where the width of a row does not divide by that.

using f32 = float;
using u32 = unsigned;
using u64 = unsigned long long;

#define UNROLL _Pragma("unroll")
#define EACH(i) UNROLL for (int i = 0; i < N; i++)

constexpr float LOWEST = -3e38f;

__device__ inline u32 two_bf16(float low, float high) {
    u32 both;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    return both;
}

struct bf16 {
    unsigned short bits;

    bf16() = default;
    __device__ bf16(float x) : bits(two_bf16(x, 0)) {}
    __device__ operator float() const { return __uint_as_float(u32(bits) << 16); }
};

template <class Element>
struct alignas(sizeof(Element) * N < 16 ? sizeof(Element) * N : 16) Pack {
    Element at[N];

    __device__ Element& operator[](int i) { return at[i]; }
};

using Floats = Pack<float>;

template <class Element>
__device__ Floats load(const Element* from, u64 pack) {
    Pack<Element> stored = reinterpret_cast<const Pack<Element>*>(from)[pack];
    Floats x;
    EACH(i) x[i] = stored[i];
    return x;
}

template <class Element>
__device__ void store(Element* to, u64 pack, Floats x) {
    Pack<Element> stored;
    EACH(i) stored[i] = x[i];
    reinterpret_cast<Pack<Element>*>(to)[pack] = stored;
}

__device__ inline u64 thread_in_grid() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

struct Add {
    __device__ float operator()(float a, float b) const { return a + b; }
};

struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Combines `x` over each run of LANES threads, and gives them all the result.
template <int LANES, class Combine>
__device__ float across_lanes(float x, Combine combine) {
    UNROLL for (int gap = LANES / 2; gap > 0; gap /= 2) x = combine(x, __shfl_xor_sync(~0u, x, gap));
    return x;
}

// The same over a block of whole warps, always in the same order.
template <class Combine>
__device__ float across_block(float x, Combine combine) {
    __shared__ float of_warp[32];
    x = across_lanes<32>(x, combine);
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = x;
    __syncthreads();
    x = of_warp[0];
    _Pragma("unroll 1") for (int warp = 1; warp < blockDim.x / 32; warp++) x = combine(x, of_warp[warp]);
    return x;
}
