// Adds rows of `delta` to rows of a table of the type SUM. The host groups them by where they go, so
// that each sum has one owner and one order, which atomics would not give.

struct Group {
    u32 table_row;
    // Its stretch of the list of delta's rows.
    u32 start, end;
};

// A block takes one group and blockDim.x packs; its blockDim.y lanes, a power of two, share the rows.
// Without `groups`, all the `rows` go to the table's first.
extern "C" __global__ void add_rows(SUM* table, const T* __restrict__ delta, const Group* groups,
                                    const u32* __restrict__ delta_rows, u32 rows, u32 packs) {
    __shared__ Floats sums[512];
    Group group = groups ? groups[blockIdx.x] : Group{0, 0, rows};
    u32 pack = blockIdx.y * blockDim.x + threadIdx.x, own = threadIdx.y * blockDim.x + threadIdx.x;
    Floats sum{};
    if (pack < packs) {
        _Pragma("unroll 8") for (u32 at = group.start + threadIdx.y; at < group.end; at += blockDim.y) {
            Floats x = load(delta, u64(groups ? delta_rows[at] : at) * packs + pack);
            EACH(i) sum[i] += x[i];
        }
    }
    for (u32 lanes = blockDim.y / 2; lanes > 0; lanes /= 2) {
        if (threadIdx.y / lanes == 1) sums[own] = sum;
        __syncthreads();
        if (threadIdx.y < lanes) EACH(i) sum[i] += sums[own + lanes * blockDim.x][i];
    }
    if (threadIdx.y > 0 || pack >= packs) return;
    u64 at = u64(group.table_row) * packs + pack;
    Floats before = load(table, at);
    EACH(i) sum[i] += before[i];
    store(table, at, sum);
}
