// What Python hands over. library.py declares the same structures, and program.py fills them.
#pragma once
#include <stdatomic.h>
#include <stdint.h>

enum Kernel { EMBED, ROTATE, NORM, QUANTIZE, LINEAR, LIST, SPARSE, ACTIVATE, STORE, ATTEND, OUTPUT, SELECT };

// One call of a kernel on all rows. Sizes are filled up to multiples of 64.
typedef struct {
    int32_t kernel;
    int32_t mode;             // One of the kernel's own enum.
    int32_t input, output;    // Activation buffers.
    int32_t inputs, outputs;  // Their sizes.
    int32_t layer;            // Whose keys and values.
    float scale;              // Or a norm's epsilon.
    const char *weight;
    const float *vectors;     // Each with a number for each output, one after the other.
    const int32_t *entries;   // The output layer's: each column's token, or -1 if it is banned.
} Call;

// Row n of a table starts at items + n * stride.
typedef struct {
    const int32_t *items, *lengths;
    int64_t stride;
} Lists;

typedef struct {
    float logit;
    int32_t token;
} Candidate;

// The rows that a program runs on: a source token each, or a hypothesis each.
typedef struct {
    int32_t int8, width, heads, head_size, relative_distance;
    int32_t rows, m, k, threads;

    const int32_t *tokens, *positions, *slots, *sentences;  // [rows]
    const int32_t *named;    // [rows, m]: columns of the output layer, or -1
    Lists sources, entries;  // By sentence: the slots of its source, and its own shortlist.
    Lists targets;           // By row: the slots of its tokens.
    const float *sinusoids;  // [positions, width], or NULL
    char *pool;              // [slots, layers, keys and values]
    int64_t slot_bytes;

    float *buffers[3];  // [rows, stride]
    int64_t stride;
    uint8_t *quantized;  // [rows, inputs + 64], and 32 more rows, which AMX reads and ignores
    float *ranges;       // [rows, 2]: a quantized x stands for ranges[0] + ranges[1] * x

    float *partitions;  // [rows, blocks, 2]: each block's largest logit, and its sum of e^(x - that)
    Candidate *best;    // [threads, rows, k]
    float *logprobs;    // [rows, m + k]: of the named tokens, then of the best
    int32_t *options;   // [rows, m + k]

    float *scores;  // [layers, rows, heads, columns]: attention to the source, before the softmax
    int64_t columns;  // A multiple of 16, or 0 if the scores are not wanted.
    float *distribution;  // [rows, outputs]: every entry's log-probability, or NULL if not wanted

    // The call that helper threads may take chunks of.
    const Call *call;
    int32_t chunks;
    _Atomic int32_t unclaimed, unfinished, dismissed;
} Batch;

static inline float *row_of(const Batch *batch, int buffer, long row) {
    return batch->buffers[buffer] + row * batch->stride;
}
