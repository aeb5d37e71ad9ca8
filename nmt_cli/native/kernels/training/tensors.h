// What the kernels for training share: torch's matrices, in fp32 or bfloat16, and torch's threads.
//
// Each of torch's threads calls an entry point, and takes an equal share of consecutive items. So a
// core mostly reads rows that it wrote itself. What an item gives does not depend on the thread, so
// a run can be repeated bit for bit.
#pragma once
#include "../cpu.h"
#include "../vector.h"

typedef uint16_t halves __attribute__((vector_size(32), aligned(2), may_alias));

typedef struct {
    char *data;
    int64_t stride;  // A row starts this many numbers after the one before.
} Matrix;

typedef struct {
    int32_t bfloat16;  // Otherwise the matrices are fp32.
    int32_t items;
    int (*thread_number)(void), (*thread_count)(void);  // These are omp_get_thread_num and omp_get_num_threads.
} Work;

INLINE long first_item(Work work, long thread) { return work.items * thread / work.thread_count(); }

#define EACH_ITEM(item, work) \
    for (long item = first_item(work, (work).thread_number()), \
              end_item = first_item(work, (work).thread_number() + 1); item < end_item; item++)

INLINE floats read_vector(Matrix matrix, int bfloat16, long row, long column) {
    long at = row * matrix.stride + column;
    if (!bfloat16) return AT((float *)matrix.data + at);
    return (floats)(__builtin_convertvector(*(halves *)((uint16_t *)matrix.data + at), words) << 16);
}

// A tie rounds to the even neighbour, as in torch.
INLINE void write_vector(Matrix matrix, int bfloat16, long row, long column, floats x) {
    long at = row * matrix.stride + column;
    words rounded = ((words)x + 0x7fff + ((words)x >> 16 & 1)) >> 16;
    if (bfloat16) *(halves *)((uint16_t *)matrix.data + at) = __builtin_convertvector(rounded, halves);
    else AT((float *)matrix.data + at) = x;
}

// Turn [16, size] into [size, 16].
INLINE void transpose(float *out, const float *in, int size) {
    for (int at = 0; at < size; at += LANES) {
        floats x[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) x[i] = AT(in + i * size + at);
#define EXCHANGE(n)                                                        \
    UNROLLED for (int i = 0; i < LANES; i++) if (!(i & n)) {               \
        floats upper = where((LANE & n) == 0, x[i], SWAP(x[i + n], n));    \
        x[i + n] = where((LANE & n) == 0, SWAP(x[i], n), x[i + n]), x[i] = upper; \
    }
        EXCHANGE(8) EXCHANGE(4) EXCHANGE(2) EXCHANGE(1)
        UNROLLED for (int i = 0; i < LANES; i++) AT(out + (at + i) * LANES) = x[i];
    }
}
