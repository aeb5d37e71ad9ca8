// Products of fp32 matrices, computed in 16-bit integers. Zen 3 has twice fp32's rate for those.
//
// A line is a row of the left matrix or a column of the right one. A strip holds 16 lines, and up to
// 256 terms of each. Each line of a strip is rounded with a scale of its own. Two strips' product is
// exact, and those products are added in fp32.
#pragma once
#include "../lanes.h"
#include "tensors.h"

enum { STRIP_TERMS = 256, RIGHT_STRIPS = 32, ROWS_AT_ONCE = 4 };
enum { HIGHEST_LEVEL = 2896 };  // 256 times its square just fits in an int32.
static const float LEAST_MAGNITUDE = 1e-30f;  // A line of zeros must not divide by zero.

// This is a stack of matrices. Its strides are in floats, and `by_row` or `by_column` is 1.
typedef struct {
    float *data;
    int64_t by_matrix, by_row, by_column;
} Stack;

// Each lane holds one line. Each 32-bit word holds its terms t and t + 16.
typedef struct {
    floats scales;
    ints words[STRIP_TERMS / 2];
} Strip;

typedef struct {
    Work work;  // An item is one block of the result.
    int32_t column_shares;  // The columns are cut into this many shares, and the rows into items / column_shares.
    int32_t matrices, rows, terms, columns;  // The last three are multiples of 16.
    Stack left, right, result;
    Stack addend;    // Its data is NULL if there is none.
    Strip *scratch;  // [items, RIGHT_STRIPS + 1]
} Int16Product;

INLINE Stack starting_at(Stack s, long matrix, long row, long column) {
    if (s.data) s.data += matrix * s.by_matrix + row * s.by_row + column * s.by_column;
    return s;
}

// The bits are compared as integers, so a NaN is the largest, and makes the scale and the result NaN.
INLINE ints larger_magnitude(ints highest, floats x) {
    ints magnitude = (ints)x & 0x7fffffff;
    return (ints)where(magnitude > highest, (floats)magnitude, (floats)highest);
}

INLINE float largest_lane(ints x) {
    x = larger_magnitude(x, (floats)SWAP(x, 8)), x = larger_magnitude(x, (floats)SWAP(x, 4));
    x = larger_magnitude(x, (floats)SWAP(x, 2)), x = larger_magnitude(x, (floats)SWAP(x, 1));
    return ((floats)x)[0];
}

INLINE int words_for(int terms) { return (terms + PAIR - 1) / PAIR * LANES; }

INLINE ints rounded_pair(floats first, floats second, floats factor) {
    return (ints)(((words)(first * factor + ROUNDER) & 0xffff) | (words)(second * factor + ROUNDER) << 16);
}

// Round lines that are 16 adjacent columns in memory. Their rows are `step` apart.
static void round_columns(Strip *restrict strip, const float *x, long step, int terms) {
    floats copy[STRIP_TERMS] __attribute__((aligned(64)));
    ints highest = (ints)splat(LEAST_MAGNITUDE);
    for (int t = 0; t < terms; t++) highest = larger_magnitude(highest, copy[t] = AT(x + t * step));
    for (int t = terms; t % PAIR; t++) copy[t] = ZEROS;
    floats factor = (float)HIGHEST_LEVEL / (floats)highest;
    strip->scales = 1 / factor;
    for (int t = 0; t < terms; t += PAIR)
        for (int i = 0; i < LANES; i++) strip->words[t / 2 + i] = rounded_pair(copy[t + i], copy[t + LANES + i], factor);
}

// Round lines that are 16 rows in memory, `step` apart.
static void round_rows(Strip *restrict strip, const float *x, long step, int terms) {
    int32_t rows[LANES * STRIP_TERMS / 2] __attribute__((aligned(64)));
    int count = words_for(terms);
    for (int line = 0; line < LANES; line++, x += step) {
        ints highest = (ints)splat(LEAST_MAGNITUDE);
        for (int t = 0; t < terms; t += LANES) highest = larger_magnitude(highest, AT(x + t));
        float range = largest_lane(highest);
        floats factor = splat(HIGHEST_LEVEL / range);
        strip->scales[line] = range / HIGHEST_LEVEL;
        for (int t = 0; t < terms; t += PAIR)
            *(ints *)(rows + line * count + t / 2) = rounded_pair(AT(x + t), t + LANES < terms ? AT(x + t + LANES) : ZEROS, factor);
    }
    transpose((float *)strip->words, (float *)rows, count);
}

INLINE void round_strip(Strip *strip, const float *x, long by_line, long by_term, int terms) {
    if (by_term == 1) round_rows(strip, x, by_line, terms);
    else round_columns(strip, x, by_term, terms);
}

static void multiply_strips(Stack result, Stack addend, const Strip *left, const Strip *right, int terms) {
    int count = words_for(terms);
    for (int row = 0; row < LANES; row += ROWS_AT_ONCE) {
        ints sums[ROWS_AT_ONCE] = {0};
        UNROLLED for (int r = 0; r < ROWS_AT_ONCE; r++) __builtin_prefetch(starting_at(result, 0, row + r, 0).data, 1);
        _Pragma("GCC unroll 2") for (int word = 0; word < count; word++)
            UNROLLED for (int r = 0; r < ROWS_AT_ONCE; r++)
                sums[r] = add_pair_products(sums[r], right->words[word], ((const int32_t *)&left->words[word])[row + r]);
        UNROLLED for (int r = 0; r < ROWS_AT_ONCE; r++) {
            floats y = __builtin_convertvector(sums[r], floats) * right->scales * ((const float *)&left->scales)[row + r];
            if (addend.data) y += AT(starting_at(addend, 0, row + r, 0).data);
            AT(starting_at(result, 0, row + r, 0).data) = y;
        }
    }
}

// Compute rows `top` to `bottom` of one matrix, for `strips` times 16 columns from `column` on.
static void multiply_block(const Int16Product *p, Strip *right, long matrix, long top, long bottom, long column, int strips) {
    Strip *left = right + RIGHT_STRIPS;
    for (long term = 0; term < p->terms; term += STRIP_TERMS) {
        int terms = MIN(STRIP_TERMS, p->terms - term);
        for (int n = 0; n < strips; n++)
            round_strip(right + n, starting_at(p->right, matrix, term, column + n * LANES).data,
                        p->right.by_column, p->right.by_row, terms);
        for (long row = top; row < bottom; row += LANES) {
            round_strip(left, starting_at(p->left, matrix, row, term).data, p->left.by_row, p->left.by_column, terms);
            for (int n = 0; n < strips; n++) {
                Stack result = starting_at(p->result, matrix, row, column + n * LANES);
                Stack addend = term ? result : starting_at(p->addend, matrix, row, column + n * LANES);
                multiply_strips(result, addend, left, right + n, terms);
            }
        }
    }
}

// Return where the nth of `shares` equal shares of `size` starts. Each is a multiple of 16.
INLINE long share_start(long size, long n, long shares) { return size / LANES * n / shares * LANES; }

EXPORT void nmt_multiply(const Int16Product *p) {
    long all_rows = (long)p->matrices * p->rows, row_shares = p->work.items / p->column_shares;
    EACH_ITEM(item, p->work) {
        long down = item / p->column_shares, across = item % p->column_shares;
        long top = share_start(all_rows, down, row_shares), bottom = share_start(all_rows, down + 1, row_shares);
        long first = share_start(p->columns, across, p->column_shares);
        long end = share_start(p->columns, across + 1, p->column_shares);
        for (long matrix = top / p->rows; matrix * p->rows < bottom; matrix++)
            for (long column = first; column < end; column += RIGHT_STRIPS * LANES)
                multiply_block(p, p->scratch + item * (RIGHT_STRIPS + 1), matrix, MAX(top - matrix * p->rows, 0),
                               MIN(bottom - matrix * p->rows, p->rows), column, MIN(RIGHT_STRIPS, (end - column) / LANES));
    }
}
