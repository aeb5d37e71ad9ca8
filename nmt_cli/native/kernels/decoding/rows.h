// The kernels that take one row at a time. Attention has a file of its own.
#pragma once
#include "int8.h"
#include "program.h"

// Apply a Hadamard matrix to 64 numbers. Doing so twice multiplies them by 64.
INLINE void hadamard(floats x[4]) {
    UNROLLED for (int v = 0; v < 4; v++) {
#define BUTTERFLY(n) x[v] = SWAP(x[v], n) + where((LANE & n) == 0, x[v], -x[v]);
        BUTTERFLY(1) BUTTERFLY(2) BUTTERFLY(4) BUTTERFLY(8)
    }
    floats a = x[0] + x[1], b = x[0] - x[1], c = x[2] + x[3], d = x[2] - x[3];
    x[0] = a + c, x[1] = b + d, x[2] = a - c, x[3] = b - d;
}

// In int8, it undoes what tokens.py has done to the table.
static void embed(const Call *call, const Run *run, long row) {
    long width = call->outputs, token = run->tokens[row];
    float *y = row_of(run, call->output, row);
    for (long at = 0; at < width; at += 64) {
        floats x[4];
        if (run->int8) {
            UNROLLED for (int v = 0; v < 4; v++) x[v] = widened(call->weight + token * width + at + v * LANES);
            hadamard(x);
            UNROLLED for (int v = 0; v < 4; v++) {
                const float *factors = call->smoothing + at + v * LANES;
                x[v] = x[v] * call->vectors[4 * token + 1] * AT(factors) + AT(factors + width);
            }
        } else memcpy(x, (const float *)call->weight + token * width + at, sizeof x);
        UNROLLED for (int v = 0; v < 4; v++) AT(y + at + v * LANES) = x[v] * call->scale;
    }
    if (run->sinusoids)
        for (long at = 0; at < width; at += LANES)
            AT(y + at) += AT(run->sinusoids + run->positions[row] * width + at);
}

enum Norm { LAYER_NORM, RMS_NORM };

// `vectors` are the gain and the bias.
static void norm(const Call *call, const Run *run, long row) {
    const float *x = row_of(run, call->input, row), *gain = call->vectors;
    float *y = row_of(run, call->output, row);
    int width = call->outputs;
    floats sums = ZEROS, squares = ZEROS;
    if (call->mode == LAYER_NORM)
        for (int at = 0; at < width; at += LANES) sums += AT(x + at);
    float mean = sum_of(sums) / run->width;
    for (int at = 0; at < width; at += LANES) {
        floats centred = where(LANE + at < run->width, AT(x + at) - mean, ZEROS);
        squares += centred * centred;
    }
    float scale = 1 / __builtin_sqrtf(sum_of(squares) / run->width + call->scale);
    for (int at = 0; at < width; at += LANES)
        AT(y + at) = (AT(x + at) - mean) * scale * AT(gain + at) + AT(gain + width + at);
}

// Scale by `smoothing`, if there is any, and rotate each 64 inputs. An outlier, which would make
// the steps of int8 coarse, is then spread over 64. The weights have been given the inverse.
static void rotate(const Call *call, const Run *run, long row) {
    for (int at = 0; at < call->inputs; at += 64) {
        floats x[4];
        memcpy(x, row_of(run, call->input, row) + at, sizeof x);
        if (call->smoothing) UNROLLED for (int v = 0; v < 4; v++) x[v] *= AT(call->smoothing + at + v * LANES);
        hadamard(x);
        memcpy(row_of(run, call->output, row) + at, x, sizeof x);
    }
}

INLINE uint8_t *quantized_row(const Call *call, const Run *run, long row) {
    return run->quantized + row * (call->inputs + 64);  // Rows 2^n apart would share cache sets.
}

// Each row has a range of its own, so that no sentence affects its neighbours.
static void quantize(const Call *call, const Run *run, long row) {
    const float *x = row_of(run, call->input, row);
    floats lows = ZEROS, highs = ZEROS, poison = ZEROS;
    for (int at = 0; at < call->inputs; at += PAIR) {
        floats first = AT(x + at), second = AT(x + at + LANES);
        lows = smaller(lows, smaller(first, second)), highs = larger(highs, larger(first, second));
        poison += (first + second) * 0;  // NaN if any input is not finite.
    }
    float lowest = -max_of(-lows), step = (max_of(highs) - lowest) / 255 + 1e-30f, inverse = 1 / step;
    uint8_t *y = quantized_row(call, run, row);
    for (int at = 0; at < call->inputs; at += LANES) {
        words levels = (words)((AT(x + at) - lowest) * inverse + ROUNDER) - INPUT_OFFSET;
        *(bytes *)(y + at) = __builtin_convertvector(levels, bytes);
    }
    run->ranges[2 * row] = lowest + step * INPUT_OFFSET;
    run->ranges[2 * row + 1] = step + sum_of(poison);
}

enum Activation { RELU, SWISH, GELU, GELU_TANH };

INLINE floats sigmoid(floats x) { return 1 / (1 + exponential(smaller(splat(60), -x))); }

// The cumulative normal distribution, to 1e-7 (Abramowitz and Stegun 1964, 7.1.26).
INLINE floats cumulative(floats x) {
    floats t = 1 / (1 + 0.3275911f * 0.70710678f * larger(-x, x));
    floats series = ((1.061405429f * t - 1.453152027f) * t + 1.421413741f) * t - 0.284496736f;
    floats tail = 0.5f * (series * t + 0.254829592f) * t * exponential(-0.5f * x * x);
    return where(x < 0, tail, 1 - tail);
}

// It works in place. With twice as many inputs as outputs, the second half is a gate.
static void activate(const Call *call, const Run *run, long row) {
    float *y = row_of(run, call->output, row);
    for (int at = 0; at < call->outputs; at += LANES) {
        floats x = AT(y + at);
        if (call->mode == RELU) x = larger(ZEROS, x);
        else if (call->mode == SWISH) x *= sigmoid(x);
        else if (call->mode == GELU) x *= cumulative(x);
        else x *= sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
        if (call->inputs > call->outputs) x *= AT(y + call->outputs + at);
        AT(y + at) = x;
    }
}

// The last `outputs` of a row are its keys and values, which go to its slot.
static void store(const Call *call, const Run *run, long row) {
    const float *x = row_of(run, call->input, row) + call->inputs - call->outputs;
    char *slot = run->pool + run->slots[row] * run->slot_bytes;
    slot += call->layer * stored_bytes(call->outputs, run->int8);
    for (int at = 0; at < call->outputs; at += PAIR)
        store_pair(slot, at, run->int8, AT(x + at), AT(x + at + LANES));
}
