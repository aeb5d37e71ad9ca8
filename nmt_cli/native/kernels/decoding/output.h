// The output layer, a block of tokens at a time, so that the logits never leave the cache.
//
// Blocks are the same for any number of threads, and ties go to the lower token. So a result
// depends neither on the threads nor on the batch.
#pragma once
#include "linear.h"

enum { BLOCK = 256, OUTPUT_ROWS = 32 };
static const float LOWEST = -1e30f;  // It stands for -inf, which cannot be subtracted from itself.

INLINE long blocks_of(const Call *call) { return (call->outputs + BLOCK - 1) / BLOCK; }

INLINE int beats(Candidate a, Candidate b) {
    return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
}

INLINE void forget(Candidate *best, long count) {
    for (long i = 0; i < count; i++) best[i] = (Candidate){-INFINITE, 0};
}

// `best` has k places, the best first.
static void insert(Candidate *best, int k, Candidate candidate) {
    if (candidate.token < 0 || !beats(candidate, best[k - 1])) return;
    for (k--; k && beats(candidate, best[k - 1]); k--) best[k] = best[k - 1];
    best[k] = candidate;
}

// Add `count` logits to a row's best, and write their share of its softmax to `partition`.
INLINE void summarize(const float *logits, const int32_t *tokens, int count, Candidate *best, int k,
                      float *partition) {
    floats quarters[4], sums = ZEROS;
    UNROLLED for (int v = 0; v < 4; v++) quarters[v] = splat(LOWEST);
    for (int at = 0; at < count; at += 4 * LANES)
        UNROLLED for (int v = 0; v < 4; v++) quarters[v] = larger(quarters[v], AT(logits + at + v * LANES));
    floats highs = larger(larger(quarters[0], quarters[1]), larger(quarters[2], quarters[3]));
    float highest = max_of(highs);
    for (int at = 0; at < count; at += LANES) sums += exponential(AT(logits + at) - highest);
    partition[0] = highest, partition[1] = sum_of(sums);
    // The lane with the highest logit goes first, so that few of the others need a look.
    for (; highest >= best[k - 1].logit && highest > LOWEST; highest = max_of(highs)) {
        int lane = __builtin_ctz(bits_of(highs == highest));
        for (int at = lane; at < count; at += LANES)
            if (logits[at] >= best[k - 1].logit) insert(best, k, (Candidate){logits[at], tokens[at]});
        highs = where(LANE == lane, splat(LOWEST), highs);
    }
}

// Compute the logits of one of `run->threads` parts of the vocabulary.
static void output(const Call *call, const Run *run, long part) {
    long blocks = blocks_of(call), m = run->m, k = run->k;
    Candidate *best = run->best + part * run->rows * k;
    forget(best, run->rows * k);
    float logits[OUTPUT_ROWS][BLOCK] __attribute__((aligned(64)));
    for (long block = blocks * part / run->threads; block < blocks * (part + 1) / run->threads; block++) {
        long first = block * BLOCK, count = MIN(BLOCK, call->outputs - first);
        for (long start = 0; start < run->rows; start += OUTPUT_ROWS) {
            int rows = MIN(OUTPUT_ROWS, run->rows - start);
            multiply(call, run, start, rows, first, first + count, logits[0], BLOCK);
            for (long row = start; row < start + rows; row++) {
                const float *own = logits[row - start];
                for (long i = 0; i < m; i++) {
                    long named = run->named[row * m + i] - first;
                    if (0 <= named && named < count) run->logprobs[row * (m + k) + i] = own[named];
                }
                if (run->distribution)
                    for (long at = 0; at < count; at += LANES)
                        AT(run->distribution + row * call->outputs + first + at) = AT(own + at);
                float *partition = run->partitions + 2 * (row * blocks + block);
                summarize(own, call->tokens + first, count, best + row * k, k, partition);
            }
        }
    }
}

// Turn a row's named logits and its best into log-probabilities.
INLINE void write_results(const Run *run, long row, float normalizer) {
    long m = run->m, k = run->k;
    float *logprobs = run->logprobs + row * (m + k);
    for (long i = 0; i < m; i++) logprobs[i] -= normalizer;
    for (long i = 0; i < k; i++) {
        logprobs[m + i] = run->best[row * k + i].logit - normalizer;
        run->candidates[row * (m + k) + m + i] = run->best[row * k + i].token;
    }
}

// Return the log of the softmax's sum, from a row's partitions.
static float normalizer_of(const Call *call, const Run *run, long row) {
    long blocks = blocks_of(call);
    const float *partitions = run->partitions + 2 * row * blocks;
    float highest = LOWEST, total = 0;
    for (long block = 0; block < blocks; block++) highest = MAX(highest, partitions[2 * block]);
    for (long block = 0; block < blocks; block++)
        total += partitions[2 * block + 1] * exponential(splat(partitions[2 * block] - highest))[0];
    return highest + __builtin_logf(total);
}

// Join a row's parts and blocks.
static void select_best(const Call *call, const Run *run, long row) {
    Candidate *best = run->best + row * run->k;
    for (long part = 1; part < run->threads; part++)
        for (long i = 0; i < run->k; i++) insert(best, run->k, best[part * run->rows * run->k + i]);
    float normalizer = normalizer_of(call, run, row);
    if (run->distribution)
        for (long at = 0; at < call->outputs; at += LANES)
            AT(run->distribution + row * call->outputs + at) -= normalizer;
    write_results(run, row, normalizer);
}
