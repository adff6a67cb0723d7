// Rotary positions, in place. A thread turns a pack of a head's first half with its partner in the
// second. `half` is the packs in half a head, and the first `turned` of a token's `heads` are turned.

extern "C" __global__ void rotate(u32 count, T* qkv, const float* turns, u32 half, u32 turned, u32 heads, float sign) {
    u32 index = thread_in_grid();
    if (index >= count) return;
    u64 pack = index % half, head = index / half % turned, token = index / half / turned;
    u64 at = (token * heads + head) * 2 * half + pack, angle = token * 2 * half + pack;
    Floats first = load(qkv, at), second = load(qkv, at + half);
    Floats cosine = load(turns, angle), sine = load(turns, angle + half), new_first, new_second;
    EACH(i) {
        new_first[i] = first[i] * cosine[i] - second[i] * sign * sine[i];
        new_second[i] = second[i] * cosine[i] + first[i] * sign * sine[i];
    }
    store(qkv, at, new_first);
    store(qkv, at + half, new_second);
}
