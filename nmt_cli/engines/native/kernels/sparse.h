// The linear layer after a wide ReLU. Most of its inputs are zero, and their weights are not read.
#pragma once
#include "program.h"
#include "vector.h"

// A strip holds every input's weights for 64 outputs, stored as an embedding is.
enum { STRIP = 4 * LANES };

// Bit i says whether x[i] is not zero.
INLINE uint64_t nonzero_bits(const float *x) {
    bytes flags = __builtin_convertvector(AT(x) != 0, bytes) & 1;
    uint64_t halves[2], gather = 0x0102040810204080;  // It brings each byte's bit to the top byte.
    memcpy(halves, &flags, sizeof halves);
    return halves[0] * gather >> 56 | halves[1] * gather >> 56 << 8;
}

// The output row gets the count of the inputs that are not zero, and then their indices. Their
// values move to the start of the input row, where they take few cache lines.
static void list_nonzero(const Call *call, const Run *run, long row) {
    float *x = row_of(run, call->input, row);
    int32_t *list = (int32_t *)row_of(run, call->output, row), count = 0;
    for (int start = 0; start < call->inputs; start += 64) {
        uint64_t bits = 0;
        UNROLLED for (int at = 0; at < 64; at += LANES) bits |= nonzero_bits(x + start + at) << at;
        for (; bits; bits &= bits - 1) list[++count] = start + __builtin_ctzll(bits);
    }
    list[0] = count;
    for (int i = 0; i < count; i++) x[i] = x[list[i + 1]];
}

INLINE void add_strip(const Call *call, const Run *run, long strip, int narrow) {
    long row_bytes = stored_bytes(STRIP, narrow), size = call->inputs * row_bytes;
    for (long row = 0; row < run->rows; row++) {
        const float *x = row_of(run, call->input, row);
        const int32_t *list = (const int32_t *)row_of(run, call->mode, row);
        floats sums[4], weights[4], *y = &AT(row_of(run, call->output, row) + strip * STRIP);
        UNROLLED for (int v = 0; v < 4; v++) sums[v] = AT(call->vectors + strip * STRIP + v * LANES);
        for (int i = 1; i <= list[0]; i++) {
            const char *stored = call->weight + strip * size + list[i] * row_bytes;
            for (long at = 0; at < row_bytes; at += 64) __builtin_prefetch(stored + size + at, 0, 2);
            load_pair(stored, 0, narrow, &weights[0], &weights[1]);
            load_pair(stored, PAIR, narrow, &weights[2], &weights[3]);
            UNROLLED for (int v = 0; v < 4; v++) sums[v] += weights[v] * x[i - 1];
        }
        UNROLLED for (int v = 0; v < 4; v++) y[v] += sums[v];
    }
}

// It adds to its output. `mode` is the buffer with the lists, and `vectors` is the bias.
static void sparse_linear(const Call *call, const Run *run, long strip) {
    if (run->int8) add_strip(call, run, strip, 1);
    else add_strip(call, run, strip, 0);
}
