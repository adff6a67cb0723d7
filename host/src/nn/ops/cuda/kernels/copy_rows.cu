// Copies the last `packs` of rows that have `source_packs`. A missing list of rows stands for 0, 1, 2...

extern "C" __global__ void copy_rows(u32 count, Pack<T>* out, const u32* out_rows, const Pack<T>* source,
                                     const u32* source_rows, u32 packs, u32 source_packs) {
    u32 index = thread_in_grid();
    if (index >= count) return;
    u32 row = index / packs, pack = index % packs;
    u64 to = out_rows ? out_rows[row] : row, from = source_rows ? source_rows[row] : row;
    out[to * packs + pack] = source[(from + 1) * source_packs - packs + pack];
}
