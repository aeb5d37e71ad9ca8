// What the kernels for training share: torch's matrices, in fp32 or bfloat16, and torch's threads.
//
// Each of torch's threads calls an entry point, and takes items until none is left. What an item
// gives does not depend on the thread, so a run can be repeated bit for bit.
#pragma once
#include <stdatomic.h>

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
    _Atomic int32_t taken;
} Work;

#define EACH_ITEM(item, work) for (long item; (item = (work).taken++) < (work).items;)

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
