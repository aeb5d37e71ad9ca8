// The AVX-512 and AMX instructions that the kernels use, in plain C, as Intel's manual defines them.
#include <stdint.h>
#include <string.h>

typedef long long __m512i __attribute__((vector_size(64)));
typedef union { __m512i all; uint8_t u8[64]; int8_t i8[64]; int16_t i16[32]; int32_t i32[16]; } Lanes;

#define LANEWISE(name, parameters, count, statement) \
    static __attribute__((noinline)) __m512i name parameters { \
        Lanes r; \
        for (int i = 0; i < count; i++) statement; \
        return r.all; \
    }
#define AS(x) ((Lanes){x})
#define TWO (__m512i a, __m512i b)

static int16_t saturated(int x) { return x > 32767 ? 32767 : x < -32768 ? -32768 : x; }
static int products_of(const uint8_t *a, const int8_t *b, int count) {
    return count ? a[0] * b[0] + products_of(a + 1, b + 1, count - 1) : 0;
}

LANEWISE(_mm512_setzero_si512, (void), 16, r.i32[i] = 0)
LANEWISE(_mm512_set1_epi16, (short x), 32, r.i16[i] = x)
LANEWISE(_mm512_set1_epi32, (int x), 16, r.i32[i] = x)
LANEWISE(_mm512_loadu_si512, (const void *from), 1, memcpy(&r, from, 64))
LANEWISE(_mm512_add_epi16, TWO, 32, r.i16[i] = AS(a).i16[i] + AS(b).i16[i])
LANEWISE(_mm512_maddubs_epi16, TWO, 32, r.i16[i] = saturated(products_of(AS(a).u8 + 2 * i, AS(b).i8 + 2 * i, 2)))
LANEWISE(_mm512_madd_epi16, TWO, 16,
         r.i32[i] = AS(a).i16[2 * i] * AS(b).i16[2 * i] + AS(a).i16[2 * i + 1] * AS(b).i16[2 * i + 1])
LANEWISE(_mm512_dpbusd_epi32, (__m512i sums, __m512i a, __m512i b), 16,
         r.i32[i] = AS(sums).i32[i] + products_of(AS(a).u8 + 4 * i, AS(b).i8 + 4 * i, 4))

static Lanes tiles[8][16];  // So it serves one thread only.
#define _tile_loadconfig(configuration) (void)(configuration)
#define _tile_release() (void)0
#define _tile_zero(n) memset(tiles[n], 0, sizeof tiles[n])

static void _tile_loadd(int n, const void *from, long stride) {
    for (int row = 0; row < 16; row++) memcpy(&tiles[n][row], (const char *)from + row * stride, 64);
}
static void _tile_stored(int n, void *to, long stride) {
    for (int row = 0; row < 16; row++) memcpy((char *)to + row * stride, &tiles[n][row], 64);
}
static void _tile_dpbusd(int c, int a, int b) {
    for (int m = 0; m < 16; m++)
        for (int k = 0; k < 16; k++)
            for (int n = 0; n < 16; n++)
                tiles[c][m].i32[n] += products_of(tiles[a][m].u8 + 4 * k, tiles[b][k].i8 + 4 * n, 4);
}
