// The linear layer after a wide ReLU. Most of its inputs are zero, and their weights are not read.
#pragma once
#include "int8.h"
#include "program.h"

// A strip holds every input's weights for 64 outputs.
enum { STRIP = 4 * LANES };

// The output row gets the count of the inputs that are not zero, and then their indices. Their
// values move to the start of the input row, where they take few cache lines.
static void list_nonzero(const Call *call, const Run *run, long row) {
    float *x = row_of(run, call->input, row);
    int32_t *list = (int32_t *)row_of(run, call->output, row), count = 0;
    for (int start = 0; start < call->inputs; start += LANES)
        count += list_lanes(list + 1 + count, start, AT(x + start) != 0);
    list[0] = count;
    for (int i = 0; i < count; i++) x[i] = x[list[i + 1]];
}

INLINE void add_strip(const Call *call, const Run *run, long strip, int int8) {
    long row_bytes = STRIP * (int8 ? 1 : 4), size = call->inputs * row_bytes;
    const float *bias = call->vectors + strip * STRIP, *scale = bias + call->outputs;
    for (long row = 0; row < run->rows; row++) {
        const float *x = row_of(run, call->input, row);
        const int32_t *list = (const int32_t *)row_of(run, call->mode, row);
        floats sums[4] = {0}, *y = &AT(row_of(run, call->output, row) + strip * STRIP);
        for (int i = 1; i <= list[0]; i++) {
            const char *stored = call->weight + strip * size + list[i] * row_bytes;
            for (long at = 0; at < row_bytes; at += 64) __builtin_prefetch(stored + size + at, 0, 2);
            UNROLLED for (int v = 0; v < 4; v++)
                sums[v] += (int8 ? widened(stored + v * LANES) : AT((const float *)stored + v * LANES)) * x[i - 1];
        }
        UNROLLED for (int v = 0; v < 4; v++) y[v] += sums[v] * AT(scale + v * LANES) + AT(bias + v * LANES);
    }
}

// It adds to its output. `mode` is the buffer with the lists. `vectors` are the bias and the scale.
static void sparse_linear(const Call *call, const Run *run, long strip) {
    if (run->int8) add_strip(call, run, strip, 1);
    else add_strip(call, run, strip, 0);
}
