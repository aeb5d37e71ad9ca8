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

// `best` has k places, the best first.
static void insert(Candidate *best, int k, Candidate candidate) {
    if (candidate.token < 0 || !beats(candidate, best[k - 1])) return;
    for (k--; k && beats(candidate, best[k - 1]); k--) best[k] = best[k - 1];
    best[k] = candidate;
}

// Add `count` logits to a row's best, and write their share of its softmax to `partition`.
static void summarize(const float *logits, const int32_t *tokens, int count, Candidate *best, int k,
                      float *partition) {
    floats highs = splat(LOWEST), sums = ZEROS;
    for (int at = 0; at < count; at += LANES) highs = larger(highs, AT(logits + at));
    float highest = max_of(highs);
    for (int at = 0; at < count; at += LANES) sums += exponential(AT(logits + at) - highest);
    partition[0] = highest, partition[1] = sum_of(sums);
    if (highest < best[k - 1].logit) return;
    for (int lane = 0; lane < LANES; lane++)
        if (highs[lane] >= best[k - 1].logit)
            for (int at = lane; at < count; at += LANES)
                if (logits[at] >= best[k - 1].logit) insert(best, k, (Candidate){logits[at], tokens[at]});
}

// Compute the logits of one of `run->threads` parts of the vocabulary.
static void output(const Call *call, const Run *run, long part) {
    long blocks = blocks_of(call), m = run->m, k = run->k;
    Candidate *best = run->best + part * run->rows * k;
    for (long i = 0; i < run->rows * k; i++) best[i] = (Candidate){-INFINITE, 0};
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

INLINE void merge(float total[2], const float partition[2]) {
    float highest = MAX(total[0], partition[0]);
    floats fades = exponential((floats){total[0] - highest, partition[0] - highest});
    total[1] = total[1] * fades[0] + partition[1] * fades[1], total[0] = highest;
}

// Add the logits of a sentence's own shortlist. `weight` has a row for each token, and `vectors`
// is the bias.
static void add_own_shortlist(const Call *call, const Run *run, long row, Candidate *best,
                            float total[2]) {
    int sentence = run->sentences[row], length = run->shortlists.lengths[sentence];
    const int32_t *shortlist = run->shortlists.items + sentence * run->shortlists.stride;
    const float *x = row_of(run, call->input, row);
    for (int start = 0; start < length; start += LANES) {
        int32_t tokens[LANES];
        float logits[LANES], partition[2];
        floats spread[LANES];
        for (int i = 0; i < LANES; i++) {
            int listed = start + i < length, token = listed ? shortlist[start + i] : 0;
            const char *weights = call->weight + token * stored_bytes(call->inputs, run->int8);
            spread[i] = run->int8 ? products(x, weights, call->inputs, 1)
                                  : products(x, weights, call->inputs, 0);
            tokens[i] = listed ? token : -1, logits[i] = listed ? call->vectors[token] : -INFINITE;
        }
        AT(logits) += sums_of(spread);
        summarize(logits, tokens, LANES, best, run->k, partition);
        merge(total, partition);
    }
}

// Join a row's parts, and turn its logits into log-probabilities.
static void select_best(const Call *call, const Run *run, long row) {
    long blocks = blocks_of(call), m = run->m, k = run->k;
    Candidate *best = run->best + row * k;
    for (long part = 1; part < run->threads; part++)
        for (long i = 0; i < k; i++) insert(best, k, best[part * run->rows * k + i]);
    float total[2] = {LOWEST, 0};
    for (long block = 0; block < blocks; block++)
        merge(total, run->partitions + 2 * (row * blocks + block));
    if (call->weight) add_own_shortlist(call, run, row, best, total);

    float normalizer = total[0] + __builtin_logf(total[1]), *logprobs = run->logprobs + row * (m + k);
    if (run->distribution)
        for (long at = 0; at < call->outputs; at += LANES)
            AT(run->distribution + row * call->outputs + at) -= normalizer;
    for (long i = 0; i < m; i++)
        logprobs[i] = run->named[row * m + i] < 0 ? -INFINITE : logprobs[i] - normalizer;
    for (long i = 0; i < k; i++) {
        logprobs[m + i] = best[i].logit - normalizer;
        run->candidates[row * (m + k) + m + i] = best[i].token;
    }
}
