// Vectors of 16 lanes. The compiler maps them to the registers of each instruction set.
#pragma once
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define INFINITE __builtin_inff()

enum { LANES = 16 };
typedef float floats __attribute__((vector_size(64), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(64), aligned(4), may_alias));
typedef uint32_t words __attribute__((vector_size(64), aligned(4), may_alias));
typedef uint8_t bytes __attribute__((vector_size(16), aligned(1), may_alias));

#define AT(pointer) (*(floats *)(pointer))
static const ints LANE = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const floats ZEROS = {0};
// Adding this rounds a small float to a whole number, which its low bits then hold.
static const float ROUNDER = 3 << 22;

INLINE floats splat(float x) { return x - ZEROS; }
INLINE floats where(ints mask, floats a, floats b) {
    return (floats)((mask & (ints)a) | (~mask & (ints)b));
}
// A NaN in `b` is passed on.
INLINE floats larger(floats a, floats b) { return where(a > b, a, b); }
INLINE floats smaller(floats a, floats b) { return where(a < b, a, b); }

// Lane i gets lane i ^ n.
#define SWAP(x, n)                                                                            \
    __builtin_shufflevector(x, x, 0 ^ n, 1 ^ n, 2 ^ n, 3 ^ n, 4 ^ n, 5 ^ n, 6 ^ n, 7 ^ n, 8 ^ n, \
                            9 ^ n, 10 ^ n, 11 ^ n, 12 ^ n, 13 ^ n, 14 ^ n, 15 ^ n)

INLINE float sum_of(floats x) {
    x += SWAP(x, 8), x += SWAP(x, 4), x += SWAP(x, 2), x += SWAP(x, 1);
    return x[0];
}

INLINE float max_of(floats x) {
    x = larger(x, SWAP(x, 8)), x = larger(x, SWAP(x, 4)), x = larger(x, SWAP(x, 2));
    return larger(x, SWAP(x, 1))[0];
}

// Lane i gets the sum of x[i]: a quarter of the work of 16 calls to sum_of. It overwrites x.
INLINE floats sums_of(floats x[LANES]) {
#define FOLD(n)                                                   \
    UNROLLED for (int i = 0; i < n; i++)                          \
        x[i] = where((LANE & n) == 0, x[i], SWAP(x[i + n], n)) + \
               where((LANE & n) == 0, SWAP(x[i], n), x[i + n]);
    FOLD(8) FOLD(4) FOLD(2) FOLD(1)
    return x[0];
}

// Compute e^x, for x up to 88, as 2^n 2^r. As |r| <= 1/2, a polynomial gives 2^r to 4e-6.
INLINE floats exponential(floats x) {
    x = larger(splat(-60), x);  // e^-60 is negligible, and makes no slow subnormal product.
    floats shifted = x * 1.44269504f + ROUNDER, r = x * 1.44269504f - (shifted - ROUNDER);
    floats series = (((r * 0.00958285f + 0.05590643f) * r + 0.24024099f) * r + 0.69312419f) * r + 1;
    return series * (floats)(((words)shifted + 127) << 23);
}

typedef int8_t signed_bytes __attribute__((vector_size(16), aligned(1), may_alias));

INLINE floats widened(const char *levels) {
    return __builtin_convertvector(__builtin_convertvector(*(const signed_bytes *)levels, ints), floats);
}

// Keys and values are stored as floats, or beside int8 weights as bfloat16. Then word i
// of each 32 numbers has number i in its low half and number 16 + i in its high half.
enum { PAIR = 2 * LANES };

INLINE long stored_bytes(long count, int narrow) { return count * (narrow ? 2 : 4); }

INLINE void load_pair(const char *row, long at, int narrow, floats *first, floats *second) {
    const words *stored = (const words *)(row + stored_bytes(at, narrow));
    if (narrow) *first = (floats)(stored[0] << 16), *second = (floats)(stored[0] & 0xffff0000);
    else *first = (floats)stored[0], *second = (floats)stored[1];
}

INLINE void store_pair(char *row, long at, int narrow, floats first, floats second) {
    words *stored = (words *)(row + stored_bytes(at, narrow)), low = (words)first, high = (words)second;
    if (narrow) stored[0] = (low + 0x8000) >> 16 | ((high + 0x8000) & 0xffff0000);
    else stored[0] = low, stored[1] = high;
}

// Return the dot product of `x` with a stored row, still spread over the lanes.
INLINE floats products(const float *x, const char *row, long count, int narrow) {
    floats sums = ZEROS, first, second;
    for (long at = 0; at < count; at += PAIR) {
        load_pair(row, at, narrow, &first, &second);
        sums += AT(x + at) * first;
        sums += AT(x + at + LANES) * second;
    }
    return sums;
}
