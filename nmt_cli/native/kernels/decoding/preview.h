// A preview of the output layer, which finds the few tokens that are worth scoring exactly.
//
// It knows only the sign of each weight. Four signs are an index into a table of the 16 sums that
// four inputs can give, and one instruction looks up 64 of those (André et al. 2015).
// All that it does for a row depends on that row alone.
#pragma once
#include "output.h"

// A table's entries go up to TOP_LEVEL, so the entries for 64 inputs can be summed in a byte.
enum { TOP_LEVEL = 15, TABLES_AT_ONCE = 16 };

// This follows a row's tables in its buffer.
typedef struct {
    float step;   // One level of an entry stands for this much.
    float error;  // This is the standard deviation of the previews' errors.
} TableScale;

INLINE TableScale *scale_of(const Call *call, const Run *run, int buffer, long row) {
    return (TableScale *)(row_of(run, buffer, row) + call->inputs);
}

// Make a row's tables. `scale` is the previews' error for inputs whose norm is 1.
static void tabulate(const Call *call, const Run *run, long row) {
    const float *x = row_of(run, call->input, row);
    floats largest = ZEROS, squares = ZEROS;
    for (int at = 0; at < call->inputs; at += LANES) {
        floats sizes = larger(-AT(x + at), AT(x + at));
        squares += sizes * sizes;
        sizes += SWAP(sizes, 1);
        largest = larger(largest, sizes + SWAP(sizes, 2));
    }
    float step = 2 * max_of(largest) / TOP_LEVEL + 1e-30f, inverse = 1 / step;
    bytes *tables = (bytes *)row_of(run, call->output, row);
    for (int at = 0; at < call->inputs; at += 4) {
        floats sums = splat(TOP_LEVEL / 2.0f);
        UNROLLED for (int i = 0; i < 4; i++)
            sums += where((LANE & 1 << i) != 0, splat(inverse), splat(-inverse)) * x[at + i];
        tables[at / 4] = __builtin_convertvector((words)(sums + ROUNDER), bytes);
    }
    *scale_of(call, run, call->output, row) = (TableScale){step, call->scale * __builtin_sqrtf(sum_of(squares))};
}

// Write `rows` rows' previews of 64 tokens. Each byte of `signs` has eight signs of one token, four
// for each of two tables. Byte i is for the token in column i / 4 + 16 (i % 4).
INLINE void preview_tile(const Call *call, const Run *run, long row, int rows, const bytes64 *signs,
                         long column, float previews[][BLOCK]) {
    const bytes *tables = (const bytes *)row_of(run, call->input, row);
    long stride = run->stride * sizeof(float) / sizeof(bytes), count = call->inputs / 4;
    // Bytes are summed in pairs, as 16-bit numbers. Taking off the odd ones leaves the even ones.
    shorts both[TILE_ROWS] = {0}, odd[TILE_ROWS] = {0};
    for (long first = 0; first < count; first += TABLES_AT_ONCE) {
        bytes64 sums[TILE_ROWS] = {0};
        _Pragma("GCC unroll 2") for (long table = first; table < first + TABLES_AT_ONCE; table += 2) {
            bytes64 packed = signs[table / 2], low = packed & 15, high = packed >> 4;
            __builtin_prefetch(signs + count / 2 + table / 2);
            UNROLLED for (int r = 0; r < rows; r++)
                sums[r] += look_up(tables + r * stride + table, low) + look_up(tables + r * stride + table + 1, high);
        }
        UNROLLED for (int r = 0; r < rows; r++) both[r] += (shorts)sums[r], odd[r] += (shorts)sums[r] >> 8;
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        float step = scale_of(call, run, call->input, row + r)->step, middle = step * count * TOP_LEVEL / 2;
        ints even = (ints)(both[r] - (odd[r] << 8));
        ints levels[4] = {even & 0xffff, (ints)odd[r] & 0xffff, (ints)((words)even >> 16), (ints)((words)odd[r] >> 16)};
        UNROLLED for (int v = 0; v < 4; v++) {
            const float *bias = call->vectors + column + v * LANES, *scale = bias + call->outputs;
            floats sum = __builtin_convertvector(levels[v], floats) * step - middle;
            AT(previews[r] + column % BLOCK + v * LANES) = sum * AT(scale) + AT(bias);
        }
    }
}

// Keep each lane's best two previews of a block. A preview's low four bits record its vector.
INLINE void keep_best_two(const float previews[BLOCK], float *kept) {
    floats best = splat(LOWEST), second = best;
    UNROLLED for (int v = 0; v < BLOCK / LANES; v++) {
        floats marked = (floats)(((ints)AT(previews + v * LANES) & ~15) | v);
        second = larger(second, smaller(best, marked)), best = larger(best, marked);
    }
    AT(kept) = best, AT(kept + LANES) = second;
}

// Preview one block of tokens for all rows. `vectors` are each column's bias and scale.
static void preview(const Call *call, const Run *run, long block) {
    float previews[TILE_ROWS][BLOCK] __attribute__((aligned(64)));
    for (long row = 0; row < run->rows;) {
        long left = run->rows - row, rows = left >= TILE_ROWS ? TILE_ROWS : left >= 4 ? 4 : left >= 2 ? 2 : 1;
        for (long column = block * BLOCK; column < (block + 1) * BLOCK; column += 64) {
            const bytes64 *signs = (const bytes64 *)(call->weight + column * call->inputs / 8);
#define PREVIEW_TILE(n) if (n <= TILE_ROWS && n == rows) preview_tile(call, run, row, n, signs, column, previews);
            PREVIEW_TILE(1) PREVIEW_TILE(2) PREVIEW_TILE(4) PREVIEW_TILE(8)
        }
        for (int r = 0; r < rows; r++, row++)
            keep_best_two(previews[r], run->previews + (row * blocks_of(call) + block) * 2 * LANES);
    }
}
