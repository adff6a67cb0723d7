// Ragged flash attention. A block takes one head of one tile: up to TILE tokens of one sequence.
//
// The backward pass is two kernels, one that owns queries and one that owns keys and values. Both
// compute the scores again, and in return neither needs atomics. Exponents are in base 2.

constexpr float LOG2_E = 1.44269504f;

// The shared rows that a warp multiplies at once. Wide heads leave the keys' backward few registers.
constexpr int KEYS_AT_ONCE = 32, QUERIES_AT_ONCE = WIDTH > 64 ? 16 : 32;

using Run = const SharedRow*;
using Scores = Sums<KEYS_AT_ONCE>;

struct Tile {
    int first_row, rows, first_position;
    // Its sequence's stretch of the list of key rows.
    int first_key, keys;
    // The rows that attend to its sequence: its own, and its continuations'.
    int first_reader, readers_end;

    __device__ int keys_seen_by(int row, bool causal) const {
        return causal ? first_position + min(row, rows - 1) + 1 : keys;
    }
};

// A head in a matrix of `heads`.
template <class Element>
__device__ Rows<Element> head_of(Element* matrix, int head, int heads) {
    return {matrix + head * WIDTH, heads * WIDTH};
}

template <int COLUMNS, class Hidden>
__device__ void hide(Sums<COLUMNS>& scores, Hidden hidden) {
    scores.each([&](int half, int column, float& score) { score = hidden(half, column) ? LOWEST : score; });
}

// Calls `use(keys, values, scores)` for each run of keys that this warp's queries see. The values
// are `key_heads` heads after the keys.
template <class Use>
__device__ void over_keys(const Tile& tile, const Held& queries, Rows<const bf16> keys, int key_heads,
                          const u32* key_rows, bool causal, Use use) {
    Rows<const bf16> values{keys.start + key_heads * WIDTH, keys.stride};
    int for_block = tile.keys_seen_by(TILE, causal);
    int for_warp = warp_row() < tile.rows ? tile.keys_seen_by(warp_row() + 15, causal) : 0;
    int seen[2] = {tile.keys_seen_by(thread_row(0), causal), tile.keys_seen_by(thread_row(1), causal)};
    auto fetch = [&](int step, Stage& stage) {
        const u32* rows = key_rows + tile.first_key + step * TILE;
        start_rows(stage, keys, values, for_block - step * TILE, [&](int at) { return __ldg(rows + at); });
    };
    pipeline((for_block + TILE - 1) / TILE, fetch, [&](int step, const Stage& stage) {
        for (int at = 0, key = step * TILE; at < TILE && key < for_warp; at += KEYS_AT_ONCE, key += KEYS_AT_ONCE) {
            Scores scores = dots<KEYS_AT_ONCE>(queries, stage.first + at);
            if (key + KEYS_AT_ONCE > tile.keys_seen_by(warp_row(), causal))
                hide(scores, [&](int half, int column) { return key + column >= seen[half]; });
            use(stage.first + at, stage.second + at, scores);
        }
    });
}

// `log_sums` is (query heads, tokens).
extern "C" __global__ void __launch_bounds__(THREADS)
attend(const Tile* tiles, const bf16* qkv, int tokens, int query_heads, int key_heads, int causal, float scale,
       const u32* key_rows, const bf16* cache, bf16* out, float* log_sums) {
    Tile tile = tiles[blockIdx.x / query_heads];
    int head = blockIdx.x % query_heads, key_head = head / (query_heads / key_heads);
    int heads = query_heads + 2 * key_heads;
    Held queries(head_of(qkv, head, heads), tile.first_row, tile.rows);
    auto keys = cache ? head_of(cache, key_head, 2 * key_heads) : head_of(qkv, query_heads + key_head, heads);

    Sums<WIDTH> mixed;
    float top[2] = {LOWEST, LOWEST}, total[2] = {}, exponent = scale * LOG2_E;
    over_keys(tile, queries, keys, key_heads, key_rows, causal, [&](Run, Run values, Scores& scores) {
        float peak[2] = {LOWEST, LOWEST}, fade[2];
        scores.each([&](int half, int, float score) { peak[half] = fmaxf(peak[half], score); });
        UNROLL for (int half = 0; half < 2; half++) {
            float raised = fmaxf(top[half], across_lanes<4>(peak[half], Max()) * exponent);
            fade[half] = exp2f(top[half] - raised);
            top[half] = raised;
            total[half] *= fade[half];
        }
        scores.each([&](int half, int, float& score) { total[half] += score = exp2f(score * exponent - top[half]); });
        mixed.each([&](int half, int, float& sum) { sum *= fade[half]; });
        add_weighted(mixed, scores, values);
    });

    UNROLL for (int half = 0; half < 2; half++) {
        total[half] = across_lanes<4>(total[half], Add());
        if (thread_row(half) < tile.rows && thread_column() == 0)
            log_sums[head * tokens + tile.first_row + thread_row(half)] = top[half] + log2f(total[half]);
    }
    mixed.each([&](int half, int, float& sum) { sum /= total[half]; });
    mixed.store(head_of(out, head, query_heads), tile.first_row, tile.rows);
}

// Also leaves `notes` for `keys_backward`: each query's log-sum, and its output's dot product with
// that output's gradient, which is the mean that the softmax's backward subtracts.
extern "C" __global__ void __launch_bounds__(THREADS)
queries_backward(const Tile* tiles, const bf16* qkv, int tokens, int query_heads, int key_heads, int causal,
                 float scale, const u32* key_rows, const bf16* out, const float* log_sums, const bf16* d_out,
                 float2* notes, bf16* d_qkv) {
    Tile tile = tiles[blockIdx.x / query_heads];
    int head = blockIdx.x % query_heads, key_head = head / (query_heads / key_heads);
    int heads = query_heads + 2 * key_heads;
    Held queries(head_of(qkv, head, heads), tile.first_row, tile.rows);
    Held d_mixed(head_of(d_out, head, query_heads), tile.first_row, tile.rows);
    Held mixed(head_of(out, head, query_heads), tile.first_row, tile.rows);
    float2 note[2];
    UNROLL for (int half = 0; half < 2; half++) {
        int at = head * tokens + tile.first_row + min(thread_row(half), tile.rows - 1);
        note[half] = {log_sums[at], mixed.dot(d_mixed, half)};
        if (thread_row(half) < tile.rows && thread_column() == 0) notes[at] = note[half];
    }

    Sums<WIDTH> d_queries;
    auto own_keys = head_of(qkv, query_heads + key_head, heads);
    over_keys(tile, queries, own_keys, key_heads, key_rows, causal, [&](Run keys, Run values, Scores& scores) {
        Scores d_scores = dots<KEYS_AT_ONCE>(d_mixed, values);
        d_scores.zip(scores, [&](int half, int, float& d_score, float score) {
            d_score = exp2f(score * (scale * LOG2_E) - note[half].x) * (d_score - note[half].y);
        });
        add_weighted(d_queries, d_scores, keys);
    });
    d_queries.each([&](int, int, float& sum) { sum *= scale; });
    d_queries.store(head_of(d_qkv, head, heads), tile.first_row, tile.rows);
}

// A block holds the tile's keys and values, and streams every query that reads them. Past the last
// one, a stage holds zeros, which add nothing.
extern "C" __global__ void __launch_bounds__(THREADS)
keys_backward(const Tile* tiles, const bf16* qkv, int tokens, int query_heads, int key_heads, int causal, float scale,
              const bf16* d_out, const float2* notes, bf16* d_qkv) {
    // The tiles that see the fewest keys are last, and have the most readers.
    Tile tile = tiles[(gridDim.x - 1 - blockIdx.x) / key_heads];
    int key_head = blockIdx.x % key_heads, group = query_heads / key_heads, heads = query_heads + 2 * key_heads;
    Held keys(head_of(qkv, query_heads + key_head, heads), tile.first_row, tile.rows);
    Held values(head_of(qkv, query_heads + key_heads + key_head, heads), tile.first_row, tile.rows);
    int first_reader = causal ? tile.first_row : tile.first_reader;

    auto fetch = [&](int step, Stage& stage) {
        int head = key_head * group + step % group, first = first_reader + step / group * TILE;
        int count = tile.readers_end - first, own = threadIdx.x;
        auto row_of = [&](int at) { return first + at; };
        start_rows(stage, head_of(qkv, head, heads), head_of(d_out, head, query_heads), count, row_of);
        const float2* note = &notes[head * tokens + row_of(min(own, count - 1))];
        if (own < TILE) start_copy<sizeof(float2)>(&stage.notes[own], note, own < count);
    };
    Sums<WIDTH> d_keys, d_values;
    pipeline((tile.readers_end - first_reader + TILE - 1) / TILE * group, fetch, [&](int step, const Stage& stage) {
        int count = warp_row() < tile.rows ? min(TILE, tile.readers_end - first_reader - step / group * TILE) : 0;
        // Only the tile's own tokens can come before one of its keys.
        bool masked = causal && step < group;
        for (int at = masked ? warp_row() / QUERIES_AT_ONCE * QUERIES_AT_ONCE : 0; at < count; at += QUERIES_AT_ONCE) {
            auto shares = dots<QUERIES_AT_ONCE>(keys, stage.first + at);
            auto d_scores = dots<QUERIES_AT_ONCE>(values, stage.second + at);
            if (masked) hide(shares, [&](int half, int column) { return at + column < thread_row(half); });
            shares.zip(d_scores, [&](int, int column, float& share, float& d_score) {
                float2 note = stage.notes[at + column];
                share = exp2f(share * (scale * LOG2_E) - note.x);
                d_score = share * (d_score - note.y);
            });
            add_weighted(d_values, shares, stage.second + at);
            add_weighted(d_keys, d_scores, stage.first + at);
        }
    });
    d_keys.each([&](int, int, float& sum) { sum *= scale; });
    d_keys.store(head_of(d_qkv, query_heads + key_head, heads), tile.first_row, tile.rows);
    d_values.store(head_of(d_qkv, query_heads + key_heads + key_head, heads), tile.first_row, tile.rows);
}
