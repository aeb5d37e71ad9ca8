// Moves between lanes, for which each instruction set has its own way.
#pragma once
#include "vector.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef uint8_t bytes64 __attribute__((vector_size(64), aligned(1), may_alias));
typedef uint16_t shorts __attribute__((vector_size(64), aligned(2), may_alias));

// Byte i gets the entry of `table` at `indices[i]`, which is below 16.
INLINE bytes64 look_up(const bytes *table, bytes64 indices) {
#if defined(__AVX512BW__)
    return (bytes64)_mm512_shuffle_epi8(_mm512_broadcast_i32x4((__m128i)*table), (__m512i)indices);
#elif defined(__AVX2__) && defined(__FMA__)
    union { bytes64 whole; __m256i halves[2]; } parts = {indices};
    UNROLLED for (int i = 0; i < 2; i++)
        parts.halves[i] = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256((__m128i)*table), parts.halves[i]);
    return parts.whole;
#elif defined(__aarch64__)
    union { bytes64 whole; uint8x16_t quarters[4]; } parts = {indices};
    UNROLLED for (int i = 0; i < 4; i++) parts.quarters[i] = vqtbl1q_u8((uint8x16_t)*table, parts.quarters[i]);
    return parts.whole;
#else
    for (int i = 0; i < 64; i++) indices[i] = (*table)[indices[i]];
    return indices;
#endif
}

// Bit i says whether lane i of the mask is set.
INLINE uint32_t bits_of(ints mask) {
#if defined(__AVX512BW__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(__AVX2__) && defined(__FMA__)
    union { ints whole; __m256 halves[2]; } parts = {mask};
    return _mm256_movemask_ps(parts.halves[0]) | _mm256_movemask_ps(parts.halves[1]) << 8;
#else
    bytes flags = __builtin_convertvector(mask, bytes) & 1;
    uint64_t halves[2], gather = 0x0102040810204080;  // It brings each byte's bit to the top byte.
    memcpy(halves, &flags, sizeof halves);
    return halves[0] * gather >> 56 | halves[1] * gather >> 56 << 8;
#endif
}

// List `first` + i for each lane i of the mask, and return their count. It may write 16 in any case.
INLINE int list_lanes(int32_t *list, int first, ints mask) {
    uint32_t bits = bits_of(mask);
#if defined(__AVX512BW__)
    *(ints *)list = (ints)_mm512_maskz_compress_epi32(bits, (__m512i)(LANE + first));
    return __builtin_popcount(bits);
#else
    int count = 0;
    for (; bits; bits &= bits - 1) list[count++] = first + __builtin_ctz(bits);
    return count;
#endif
}

// Each word is a pair of int16. Add the dot product of each lane's pair with `pair` to that lane's sum.
INLINE ints add_pair_products(ints sums, ints pairs, int32_t pair) {
#if defined(__AVX2__) && defined(__FMA__)
    union { ints whole; __m256i halves[2]; } parts = {pairs}, totals = {sums};
    UNROLLED for (int i = 0; i < 2; i++) {
        __m256i total = _mm256_add_epi32(totals.halves[i], _mm256_madd_epi16(parts.halves[i], _mm256_set1_epi32(pair)));
        __asm__("" : "+x"(total));  // This stops the compiler from regrouping the sums, which spills registers.
        totals.halves[i] = total;
    }
    return totals.whole;
#else
    return sums + ((ints)((words)pairs << 16) >> 16) * (int16_t)pair + (pairs >> 16) * (pair >> 16);
#endif
}
