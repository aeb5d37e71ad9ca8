// The cross-entropy of some rows of logits, which are replaced by its gradient.
#pragma once
#include "tensors.h"

typedef struct {
    Work work;  // An item is a share of the rows.
    int32_t rows, tokens;  // The tokens are a multiple of 16.
    float confidence;      // This is taken off the gold token's probability.
    Matrix logits;
    const float *bias;
    const int64_t *gold;
    float *losses;   // [rows]: -log p(gold)
    float *scratch;  // [items, tokens]
} CrossEntropy;

INLINE void softmax_row(const CrossEntropy *s, int bfloat16, long row, float *own) {
    floats highs = splat(-INFINITE), total = ZEROS;
    for (int at = 0; at < s->tokens; at += LANES) {
        AT(own + at) = read_vector(s->logits, bfloat16, row, at) + AT(s->bias + at);
        highs = larger(highs, AT(own + at));
    }
    float highest = max_of(highs), gold = own[s->gold[row]];
    for (int at = 0; at < s->tokens; at += LANES)  // A masked token must get no gradient at all.
        total += AT(own + at) = where(AT(own + at) == -INFINITE, ZEROS, exponential(AT(own + at) - highest));
    float sum = sum_of(total), share = 1 / sum;
    s->losses[row] = __builtin_logf(sum) + highest - gold;
    own[s->gold[row]] -= s->confidence * sum;
    for (int at = 0; at < s->tokens; at += LANES) write_vector(s->logits, bfloat16, row, at, AT(own + at) * share);
}

EXPORT void nmt_cross_entropy(const CrossEntropy *shared) {
    const CrossEntropy s = *shared;
    EACH_ITEM(item, s.work)
        for (long row = s.rows * item / s.work.items; row < s.rows * (item + 1) / s.work.items; row++) {
            if (s.work.bfloat16) softmax_row(&s, 1, row, s.scratch + item * s.tokens);
            else softmax_row(&s, 0, row, s.scratch + item * s.tokens);
        }
}
