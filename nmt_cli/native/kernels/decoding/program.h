// The structures that Python hands over. structures.py declares them too, and program.py fills them.
#pragma once
#include <stdatomic.h>
#include <stdint.h>

enum Kernel {
    EMBED, ROTATE, NORM, QUANTIZE, LINEAR, LIST, SPARSE, ACTIVATE, STORE, ATTEND, OUTPUT, SELECT,
    TABULATE, PREVIEW, RESCORE
};

// One call of a kernel on all rows. Sizes are padded to multiples of 64.
typedef struct {
    int32_t kernel;
    int32_t mode;             // A value of the kernel's own enum.
    int32_t input, output;    // Which buffers it reads and writes.
    int32_t inputs, outputs;  // How many numbers a row has in each.
    int32_t layer;            // The layer whose keys and values it uses.
    float scale;              // A norm keeps its epsilon here.
    const char *weight;
    const float *vectors;     // These are constants for each output. Each kernel describes its own.
    const float *smoothing;   // A table of tokens has a factor for each input, and then its mean row.
    const int32_t *tokens;    // For the output layer, each column's token, or -1 if it is banned.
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

// The arguments of one run of a program. A row is a token of a source, a hypothesis or a target.
typedef struct {
    int32_t int8, width, heads, head_size, relative_distance;
    int32_t rows, m, k, threads;
    int32_t forcing;  // Whether the rows are the tokens of known targets, in order.

    const int32_t *tokens, *positions, *slots, *sentences;  // [rows]
    const int32_t *named;                                   // [rows, m]: tokens to score in any case
    Lists sources;              // By sentence: the slots of its source.
    Lists targets;              // By row, or by sentence when forcing: the slots of its tokens.
    const float *sinusoids;     // [positions, width], or NULL
    char *pool;                 // [slots, layers, keys and values]
    int64_t slot_bytes;

    float *buffers[3];  // [rows, stride]
    int64_t stride;
    uint8_t *quantized;  // [rows, inputs + 64], and 32 more rows, which AMX reads and ignores
    float *ranges;       // [rows, 2]: a quantized x stands for ranges[0] + ranges[1] * x

    float *partitions;    // [rows, blocks, 2]: each block's largest logit, and its sum of e^(x - that)
    float *previews;      // [rows, blocks, 32]: the best previews of each block
    Candidate *best;      // [threads, rows, k]
    float *logprobs;      // [rows, m + k]: of the named tokens, then of the best
    int32_t *candidates;  // [rows, m + k]

    float *scores;  // [layers, rows, heads, columns]: attention to the source, before the softmax
    int64_t columns;  // A multiple of 16, or 0 if the scores are not wanted.
    float *distribution;  // [rows, outputs]: every token's log-probability, or NULL if not wanted

    // The call that helper threads may take chunks of.
    const Call *call;
    int32_t chunks;
    _Atomic int32_t unclaimed, unfinished, dismissed;
} Run;

static inline float *row_of(const Run *run, int buffer, long row) {
    return run->buffers[buffer] + row * run->stride;
}
