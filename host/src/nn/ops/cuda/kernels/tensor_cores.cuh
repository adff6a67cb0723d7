// Products of rows that are WIDTH wide, on tensor cores. Each of a block's four warps holds 16 rows
// in registers, while other rows stream through shared memory, TILE at a time.
//
// Of any 16 x 8 piece of a matrix, a thread has two neighbouring columns in two rows, 8 apart:
// the piece's upper and lower `half`.

constexpr int TILE = 64, THREADS = 128;

// The padding puts eight rows in eight different banks.
using SharedRow = bf16[WIDTH + 8];

// What one step of a pipeline reads: the same rows of two matrices, and two numbers for each row.
struct Stage {
    SharedRow first[TILE], second[TILE];
    float2 notes[TILE];
};

// Every row that a head has in some matrix.
template <class Element>
struct Rows {
    Element* start;
    int stride;

    __device__ Element* operator[](u32 row) const { return start + u64(row) * stride; }
};

__device__ int warp_row() { return threadIdx.x / 32 * 16; }
__device__ int thread_row(int half) { return warp_row() + threadIdx.x % 32 / 4 + 8 * half; }
__device__ int thread_column() { return threadIdx.x % 4 * 2; }

// A warp's 16 rows, as pairs of bf16.
struct Held {
    u32 at[WIDTH / 16][4];

    // The block's rows start at `first`. Those past `count` repeat the last.
    __device__ Held(Rows<const bf16> rows, int first, int count) {
        UNROLL for (int k = 0; k < WIDTH / 16; k++) UNROLL for (int part = 0; part < 4; part++) {
            const bf16* row = rows[first + min(thread_row(part % 2), count - 1)];
            at[k][part] = *reinterpret_cast<const u32*>(row + 16 * k + part / 2 * 8 + thread_column());
        }
    }

    __device__ float dot(const Held& other, int half) const {
        float sum = 0;
        UNROLL for (int k = 0; k < WIDTH / 16; k++) UNROLL for (int part = half; part < 4; part += 2) {
            u32 a = at[k][part], b = other.at[k][part];
            sum += __uint_as_float(a << 16) * __uint_as_float(b << 16);
            sum += __uint_as_float(a & 0xffff0000) * __uint_as_float(b & 0xffff0000);
        }
        return across_lanes<4>(sum, Add());
    }
};

// A warp's 16 rows of results.
template <int COLUMNS>
struct Sums {
    float at[COLUMNS / 8][4] = {};

    // Calls `visit(half, column, value, value in other)` for each element that this thread has.
    template <class Visit>
    __device__ void zip(Sums& other, Visit visit) {
        UNROLL for (int piece = 0; piece < COLUMNS / 8; piece++) UNROLL for (int i = 0; i < 4; i++)
            visit(i / 2, 8 * piece + thread_column() + i % 2, at[piece][i], other.at[piece][i]);
    }

    template <class Visit>
    __device__ void each(Visit visit) {
        zip(*this, [&](int half, int column, float& value, float&) { visit(half, column, value); });
    }

    __device__ u32 pair(int piece, int half) const { return two_bf16(at[piece][2 * half], at[piece][2 * half + 1]); }

    __device__ void store(Rows<bf16> rows, int first, int count) const {
        UNROLL for (int half = 0; half < 2; half++) {
            if (thread_row(half) >= count) continue;
            bf16* row = rows[first + thread_row(half)] + thread_column();
            UNROLL for (int piece = 0; piece < COLUMNS / 8; piece++)
                *reinterpret_cast<u32*>(row + 8 * piece) = pair(piece, half);
        }
    }
};

__device__ u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// sum (16 x 8) += left (16 x 16) times right (16 x 8).
__device__ void multiply_add(float (&sum)[4], const u32 (&left)[4], const u32* right) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
}

// The dot product of each held row with each of COUNT shared rows.
template <int COUNT>
__device__ Sums<COUNT> dots(const Held& held, const SharedRow* rows) {
    Sums<COUNT> sums;
    int lane = threadIdx.x % 32;
    UNROLL for (int k = 0; k < WIDTH / 16; k++) UNROLL for (int n = 0; n < COUNT / 16; n++) {
        u32 right[4];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(right[0]), "=r"(right[1]), "=r"(right[2]), "=r"(right[3])
                     : "r"(shared_address(&rows[16 * n + lane / 16 * 8 + lane % 8][16 * k + lane / 8 % 2 * 8])));
        multiply_add(sums.at[2 * n], held.at[k], right);
        multiply_add(sums.at[2 * n + 1], held.at[k], right + 2);
    }
    return sums;
}

// Adds COUNT shared rows to each row of `sums`, by that row's weights.
template <int COUNT>
__device__ void add_weighted(Sums<WIDTH>& sums, const Sums<COUNT>& weights, const SharedRow* rows) {
    int lane = threadIdx.x % 32;
    UNROLL for (int k = 0; k < COUNT / 16; k++) {
        u32 left[4], right[4];
        UNROLL for (int part = 0; part < 4; part++) left[part] = weights.pair(2 * k + part / 2, part % 2);
        UNROLL for (int n = 0; n < WIDTH / 16; n++) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(right[0]), "=r"(right[1]), "=r"(right[2]), "=r"(right[3])
                         : "r"(shared_address(&rows[16 * k + lane % 16][16 * n + lane / 16 * 8])));
            multiply_add(sums.at[2 * n], left, right);
            multiply_add(sums.at[2 * n + 1], left, right + 2);
        }
    }
}

// Starts a copy into shared memory, of zeros unless `real`.
template <int BYTES>
__device__ void start_copy(void* to, const void* from, bool real) {
    u32 address = shared_address(to), read = real ? BYTES : 0;
    // Only a whole 16 bytes can go around the first-level cache.
    if (BYTES == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(read));
    else asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(from), "n"(BYTES), "r"(read));
}

// Starts to fill a stage with the rows `row_of(0)`, `row_of(1)`... and with zeros after `count`.
template <class RowOf>
__device__ void start_rows(Stage& stage, Rows<const bf16> first, Rows<const bf16> second, int count, RowOf row_of) {
    constexpr int PACKS = WIDTH / 8;
    UNROLL for (int round = 0; round < TILE * PACKS / THREADS; round++) {
        u32 index = round * THREADS + threadIdx.x;
        int at = index / PACKS, column = index % PACKS * 8;
        u32 row = row_of(min(at, count - 1));
        start_copy<16>(&stage.first[at][column], first[row] + column, at < count);
        start_copy<16>(&stage.second[at][column], second[row] + column, at < count);
    }
}

// Calls `use(step, stage)` for each step, while `fetch(step, stage)` brings the next one's rows.
template <class Fetch, class Use>
__device__ void pipeline(int steps, Fetch fetch, Use use) {
    extern __shared__ __align__(16) char shared_bytes[];
    Stage* stages = reinterpret_cast<Stage*>(shared_bytes);
    fetch(0, stages[0]);
    for (int step = 0; step < steps; step++) {
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        if (step + 1 < steps) fetch(step + 1, stages[(step + 1) % 2]);
        use(step, stages[step % 2]);
    }
}
