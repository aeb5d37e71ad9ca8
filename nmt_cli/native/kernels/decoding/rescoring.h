// Scores exactly the tokens that the preview has found, and estimates the softmax's sum from them.
//
// Each token's preview has a fixed random *boost*, so a few unlikely tokens are chosen too. They are
// a sample of the unscored tokens (priority sampling, Duffield et al. 2007).
#pragma once
#include "preview.h"

// The best FIRST_RESCORED are scored. Their best must lead the lowest of their previews by SAFE_LEAD
// times a preview's usual error. If it does not, MOST_RESCORED are scored, and then every token.
enum { FIRST_RESCORED = 192, MOST_RESCORED = 4 * FIRST_RESCORED };
static const float SAFE_LEAD = 2.5f;

// Return a threshold that at most `wanted` of the previews exceed, and nearly that many.
static float threshold_for(const float *previews, long count, int wanted) {
    floats highs = splat(LOWEST);
    for (long at = 0; at < count; at += 2 * LANES) highs = larger(highs, AT(previews + at));
    float threshold = max_of(highs);
    for (float step = 64; step > 0.1f; step /= 2) {
        ints above = {0};
        for (long at = 0; at < count; at += 2 * LANES)
            above -= (AT(previews + at) > threshold - step) + (AT(previews + at + LANES) > threshold - step);
        if (sum_of(__builtin_convertvector(above, floats)) <= wanted) threshold -= step;
    }
    return threshold;
}

// Return the logit that the whole output layer would give.
INLINE float exact_logit(const Call *call, const Run *run, long row, long token) {
    const float *own = call->vectors + 4 * token;  // Its bias, scale, sum of scaled weights, and boost.
    int32_t sum = dot_row(quantized_row(call, run, row), (const int8_t *)call->weight + token * call->inputs, call->inputs);
    return own[0] + own[2] * run->ranges[2 * row] + sum * own[1] * run->ranges[2 * row + 1];
}

// The tokens of a row that have been chosen for scoring.
typedef struct {
    int count;
    float highest;  // This is their highest logit.
    int32_t tokens[MOST_RESCORED];
    float previews[MOST_RESCORED + LANES], logits[MOST_RESCORED + LANES];
} Rescored;

// Add the tokens whose previews are above `low`, and not above `high`. Neighbouring tokens lie in
// different blocks, so that the commonest ones do not compete for a lane's two places.
static void choose(const Call *call, const float *previews, float low, float high, Rescored *chosen) {
    long blocks = blocks_of(call);
    for (long block = 0; block < blocks; block++, previews += 2 * LANES) {
        uint32_t bits = 0;
        UNROLLED for (int at = 0; at < 2 * LANES; at += LANES)
            bits |= bits_of((AT(previews + at) > low) & (AT(previews + at) <= high)) << at;
        for (; bits && chosen->count < MOST_RESCORED; bits &= bits - 1) {
            int at = __builtin_ctz(bits), vector = word_at((const char *)previews, at) & 15;
            long token = (vector * LANES + at % LANES) * blocks + block;
            chosen->tokens[chosen->count] = token, chosen->previews[chosen->count] = previews[at];
            chosen->count += token < call->outputs;
        }
    }
}

// Score the chosen tokens from `first` on, and take their boosts off their previews.
static void score_chosen(const Call *call, const Run *run, long row, Rescored *chosen, int first) {
    Candidate *best = run->best + row * run->k;
    for (int i = first; i < chosen->count; i++) {
        long token = chosen->tokens[i], soon = chosen->tokens[MIN(i + 6, chosen->count - 1)];
        for (long at = 0; at < call->inputs; at += 64) __builtin_prefetch(call->weight + soon * call->inputs + at);
        __builtin_prefetch(call->vectors + 4 * soon);
        float logit = chosen->logits[i] = exact_logit(call, run, row, token);
        chosen->previews[i] -= call->vectors[4 * token + 3];
        chosen->highest = MAX(chosen->highest, logit);
        if (logit >= best[run->k - 1].logit) insert(best, run->k, (Candidate){logit, call->tokens[token]});
    }
}

// Weigh each chosen token by one over its chance of being chosen.
static float estimated_normalizer(Rescored *chosen, float threshold) {
    floats sums = ZEROS;
    AT(chosen->logits + chosen->count) = AT(chosen->previews + chosen->count) = ZEROS;
    for (int at = 0; at < chosen->count; at += LANES) {
        floats log_weights = larger(ZEROS, threshold - AT(chosen->previews + at));
        floats terms = exponential(AT(chosen->logits + at) - chosen->highest + log_weights);
        sums += where(LANE + at < chosen->count, terms, ZEROS);
    }
    return chosen->highest + __builtin_logf(sum_of(sums));
}

// Score every token, and return the exact normalizer.
static float score_all(const Call *call, const Run *run, long row) {
    forget(run->best + row * run->k, run->k);
    for (long first = 0; first < call->outputs; first += BLOCK) {
        float logits[BLOCK], *partition = run->partitions + 2 * (row * blocks_of(call) + first / BLOCK);
        int count = MIN(BLOCK, call->outputs - first);
        for (int i = 0; i < count; i++) logits[i] = exact_logit(call, run, row, first + i);
        summarize(logits, call->tokens + first, count, run->best + row * run->k, run->k, partition);
    }
    return normalizer_of(call, run, row);
}

// Find a row's best tokens, and return its normalizer.
static float find_best(const Call *call, const Run *run, long row) {
    long count = blocks_of(call) * 2 * LANES;
    const float *previews = run->previews + row * count;
    float above = INFINITE, error = scale_of(call, run, call->input, row)->error;
    Rescored chosen;
    chosen.count = 0, chosen.highest = LOWEST;
    forget(run->best + row * run->k, run->k);
    for (int wanted = FIRST_RESCORED; wanted <= MOST_RESCORED; wanted *= 4) {
        int first = chosen.count;
        float threshold = threshold_for(previews, count, wanted);
        choose(call, previews, threshold, above, &chosen);
        score_chosen(call, run, row, &chosen, first);
        if (chosen.highest >= threshold + SAFE_LEAD * error) return estimated_normalizer(&chosen, threshold);
        above = threshold;
    }
    return score_all(call, run, row);
}

static void rescore(const Call *call, const Run *run, long row) {
    float normalizer = find_best(call, run, row);
    for (long i = 0; i < run->m; i++) {  // A named token may be one that the preview has missed.
        float logit = exact_logit(call, run, row, run->named[row * run->m + i]);
        run->logprobs[row * (run->m + run->k) + i] = logit > normalizer ? normalizer : logit;
    }
    write_results(run, row, normalizer);
}
