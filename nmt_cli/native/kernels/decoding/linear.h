// Linear layers. Scale, bias, ReLU and the residual sum are applied as the sums leave the registers.
#pragma once
#include "rows.h"

enum Epilogue { WRITE, WRITE_RELU, ADD };
enum { BLOCK_ROWS = 128 };  // Their inputs stay in the cache while the weights pass.

// A Product holds some rows of a layer's inputs.
typedef struct {
    const Call *call;
    const char *x;
    long x_stride;  // In bytes.
    const float *ranges;
    long y_stride;
} Product;

// What the sums of 16 outputs are finished with.
typedef struct {
    floats bias, scale, weight_sum;  // The last two are for int8.
    floats least;
} Columns;

// `vectors` are each output's bias, its scale, and the sum of its scaled weights.
INLINE Columns columns_at(const Call *call, long column) {
    const float *bias = call->vectors + column;
    floats least = splat(call->mode == WRITE_RELU ? 0 : -INFINITE);
    return (Columns){AT(bias), AT(bias + call->outputs), AT(bias + 2 * call->outputs), least};
}

INLINE floats finished(Columns c, int int8, const float range[2], floats sums) {
    if (!int8) return larger(c.least, sums + c.bias);
    floats offset = c.weight_sum * range[0] + c.bias;
    return larger(c.least, __builtin_convertvector((ints)sums, floats) * c.scale * range[1] + offset);
}

// `rows` and `int8` are constants wherever this is inlined. Meanwhile, memory is fetched from
// `ahead` on, `pace` bytes for each step.
INLINE void tile(Product p, int int8, int rows, long row, long column, float *y, const char *weights,
                 const char *ahead, long pace) {
    floats sums[TILE_ROWS][TILE_VECTORS] = {0};
    const char *x = p.x + row * p.x_stride;
    long length = int8 ? p.call->inputs / 4 : p.call->inputs;
    for (long word = 0; word < length; word += int8 ? DEPTH : 1, ahead += pace) {
        __builtin_prefetch(ahead, 0, 2);
        UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
            const char *in = x + r * p.x_stride + 4 * word, *w = weights + word * PANEL_WORD + 64 * v;
            if (int8) sums[r][v] = (floats)dot((ints)sums[r][v], in, w);
            else sums[r][v] += AT(w) * *(const float *)in;
        }
    }
    y += row * p.y_stride;
#define EACH_SUM UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
    EACH_SUM sums[r][v] = finished(columns_at(p.call, column + v * LANES), int8, p.ranges + 2 * (row + r), sums[r][v]);
    if (p.call->mode == ADD) EACH_SUM sums[r][v] += AT(y + r * p.y_stride + v * LANES);
    EACH_SUM AT(y + r * p.y_stride + v * LANES) = sums[r][v];
}

INLINE void panel(Product p, int int8, int rows, long column, float *y) {
    long length = int8 ? p.call->inputs / 4 : p.call->inputs, size = length * PANEL_WORD;
    const char *weights = p.call->weight + column / PANEL * size;
#if defined(__AMX_INT8__)
    for (int row = 0; int8 && row < rows; row += 32) {
        ints sums[32][2] __attribute__((aligned(64)));
        amx_sums(sums, rows - row, p.x + row * p.x_stride, p.x_stride, weights, p.call->inputs);
        for (int r = row; r < MIN(row + 32, rows); r++)
            for (int v = 0; v < 2; v++) {
                floats *own = &AT(y + r * p.y_stride + v * LANES), sum = (floats)sums[r - row][v];
                sum = finished(columns_at(p.call, column + v * LANES), 1, p.ranges + 2 * r, sum);
                if (p.call->mode == ADD) sum += *own;
                *own = sum;
            }
    }
    if (int8) return;
#endif
    // The next panel is fetched evenly over the tiles of this one.
    int tiles = (rows + TILE_ROWS - 1) / TILE_ROWS * (2 / TILE_VECTORS);
    long pace = (int8 ? DEPTH : 1) * PANEL_WORD / tiles + 1;
    const char *ahead = weights + size;
    for (int at = 0; at < PANEL; at += TILE_VECTORS * LANES)
        for (int row = 0; row < rows; row += TILE_ROWS, ahead += (int)size / tiles) {
#define TILE(n) \
    if (n <= TILE_ROWS && n == MIN(TILE_ROWS, rows - row)) \
        tile(p, int8, n, row, column + at, y + at, weights + 4 * at, ahead, pace);
            TILE(1) TILE(2) TILE(3) TILE(4) TILE(5) TILE(6) TILE(7) TILE(8)
        }
}

// Compute outputs `first` to `end` of `rows` rows from `row` on.
static void multiply(const Call *call, const Run *run, long row, int rows, long first, long end,
                     float *y, long y_stride) {
    const Call own = *call;  // The compiler then knows that no output overwrites it.
    Product p = {&own, (const char *)row_of(run, call->input, row), 4 * run->stride,
                 run->ranges + 2 * row, y_stride};
    if (run->int8) p.x = (const char *)quantized_row(call, run, row), p.x_stride = call->inputs + 64;
    for (long column = first; column < end; column += PANEL) {
        if (run->int8) panel(p, 1, rows, column, y + column - first);
        else panel(p, 0, rows, column, y + column - first);
    }
}

static void linear(const Call *call, const Run *run, long first_panel, long end_panel) {
    int blocks = (run->rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
    int size = ((run->rows + blocks - 1) / blocks + 15) / 16 * 16;
    for (long row = 0; row < run->rows; row += size)
        multiply(call, run, row, MIN(size, run->rows - row), first_panel * PANEL, end_panel * PANEL,
                 row_of(run, call->output, row) + first_panel * PANEL, run->stride);
}
