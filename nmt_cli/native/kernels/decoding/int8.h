// What differs between instruction sets in a product: the size of a tile, and sums of 8-bit products.
//
// A word is four inputs, or one output's four weights for them. `dot` adds DEPTH words of inputs,
// times the weights of 16 outputs, to those outputs' sums.
#pragma once
#include "../lanes.h"

// A panel holds the weights of 32 outputs, a word of each at a time.
enum { PANEL = 2 * LANES, PANEL_WORD = 4 * PANEL };

// Without VNNI, x86 sums products in 16 bits, 2 * DEPTH of them at a time here. int8.py scales
// the weights so that no input can overflow such a sum.
#if defined(__AVX2__) && !defined(__AVX512VNNI__)
enum { DEPTH = 2, SHORT_SUMS = 1 };
#else
enum { DEPTH = 1, SHORT_SUMS = 0 };
#endif

// A tile's sums stay in registers.
#if defined(__AVX512F__)
enum { TILE_ROWS = 8, TILE_VECTORS = 2 };
#else
enum { TILE_ROWS = 4, TILE_VECTORS = 1 };
#endif

#if defined(__ARM_FEATURE_DOTPROD)
enum { INPUT_OFFSET = 128 };  // ARM multiplies signed inputs, and x86 unsigned ones.
#else
enum { INPUT_OFFSET = 0 };
#endif

INLINE int32_t word_at(const char *x, int word) {
    int32_t value;
    memcpy(&value, x + 4 * word, 4);
    return value;
}

#if defined(__AVX512VNNI__)
INLINE ints dot(ints sums, const char *x, const char *weights) {
    __m512i inputs = _mm512_set1_epi32(word_at(x, 0));
    return (ints)_mm512_dpbusd_epi32((__m512i)sums, inputs, _mm512_loadu_si512(weights));
}

#elif defined(__AVX512F__)
INLINE ints dot(ints sums, const char *x, const char *weights) {
    __m512i shorts = _mm512_setzero_si512();
    UNROLLED for (int word = 0; word < DEPTH; word++) {
        __m512i w = _mm512_loadu_si512(weights + word * PANEL_WORD);
        shorts = _mm512_add_epi16(shorts, _mm512_maddubs_epi16(_mm512_set1_epi32(word_at(x, word)), w));
    }
    return sums + (ints)_mm512_madd_epi16(shorts, _mm512_set1_epi16(1));
}

#elif defined(__AVX2__)
INLINE ints dot(ints sums, const char *x, const char *weights) {
    typedef int32_t half __attribute__((vector_size(32)));
    half halves[2];
    UNROLLED for (int i = 0; i < 2; i++) {
        __m256i shorts = _mm256_setzero_si256();
        UNROLLED for (int word = 0; word < DEPTH; word++) {
            __m256i w = _mm256_loadu_si256((const __m256i *)(weights + word * PANEL_WORD) + i);
            shorts = _mm256_add_epi16(shorts, _mm256_maddubs_epi16(_mm256_set1_epi32(word_at(x, word)), w));
        }
        halves[i] = (half)_mm256_madd_epi16(shorts, _mm256_set1_epi16(1));
    }
    return sums + __builtin_shufflevector(halves[0], halves[1], 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
                                          12, 13, 14, 15);
}

#elif defined(__ARM_FEATURE_DOTPROD)
INLINE ints dot(ints sums, const char *x, const char *weights) {
    union { ints whole; int32x4_t quarters[4]; } parts = {sums};
    int8x16_t inputs = vreinterpretq_s8_s32(vdupq_n_s32(word_at(x, 0)));
    UNROLLED for (int i = 0; i < 4; i++)
        parts.quarters[i] = vdotq_s32(parts.quarters[i], inputs, vld1q_s8((const int8_t *)weights + 16 * i));
    return parts.whole;
}

#else
INLINE ints dot(ints sums, const char *x, const char *weights) {
    UNROLLED for (int i = 0; i < 4; i++)
        sums += ((ints)(*(const words *)weights << (24 - 8 * i)) >> 24) * (int32_t)(uint8_t)x[i];
    return sums;
}
#endif

// Return the product of a row of inputs and one output's weights, which lie side by side.
INLINE int32_t dot_row(const uint8_t *x, const int8_t *weights, long count) {
#if defined(__AVX512VNNI__) && defined(__AVX512BW__)
    __m512i sums = _mm512_setzero_si512();
    for (long at = 0; at < count; at += 64)
        sums = _mm512_dpbusd_epi32(sums, _mm512_loadu_si512(x + at), _mm512_loadu_si512(weights + at));
    return _mm512_reduce_add_epi32(sums);
#elif defined(__AVX2__) && defined(__FMA__)
    __m256i sums = _mm256_setzero_si256();
    for (long at = 0; at < count; at += 32) {
        __m256i pairs = _mm256_maddubs_epi16(*(const __m256i_u *)(x + at), *(const __m256i_u *)(weights + at));
        sums = _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    }
    int32_t sum = 0;
    UNROLLED for (int i = 0; i < 8; i++) sum += ((__v8si)sums)[i];
    return sum;
#else
    int32_t sum = 0;
    for (long at = 0; at < count; at++) sum += (INPUT_OFFSET ? (int8_t)x[at] : x[at]) * weights[at];
    return sum;
#endif
}

#if defined(__AMX_INT8__)
// Tiles 0 to 3 hold sums, 4 and 5 inputs, and 6 and 7 weights. Each has 16 rows of 64 bytes.
static const struct {
    uint8_t palette, reserved[15];
    uint16_t bytes[16];
    uint8_t rows[16];
} TILES __attribute__((aligned(64))) = {
    1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};

static void begin_thread(void) { _tile_loadconfig(&TILES); }
static void end_thread(void) { _tile_release(); }

// Multiply up to 32 rows by one panel.
INLINE void amx_sums(ints sums[32][2], int rows, const char *x, long stride, const char *panel,
                     long inputs) {
    _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3);
    for (long at = 0; at < inputs; at += 64, panel += 16 * PANEL_WORD) {
        _tile_loadd(4, x + at, stride);
        _tile_loadd(6, panel, PANEL_WORD);
        _tile_dpbusd(0, 4, 6);
        _tile_loadd(7, panel + 64, PANEL_WORD);
        _tile_dpbusd(1, 4, 7);
        if (rows > 16) {
            _tile_loadd(5, x + 16 * stride + at, stride);
            _tile_dpbusd(2, 5, 6);
            _tile_dpbusd(3, 5, 7);
        }
    }
    _tile_stored(0, &sums[0][0], sizeof sums[0]);
    _tile_stored(1, &sums[0][1], sizeof sums[0]);
    if (rows > 16) {
        _tile_stored(2, &sums[16][0], sizeof sums[0]);
        _tile_stored(3, &sums[16][1], sizeof sums[0]);
    }
}
#else
static void begin_thread(void) {}
static void end_thread(void) {}
#endif
