// Attention over lists of slots, so that nothing is padded or copied.
#pragma once
#include "program.h"
#include "../vector.h"

enum Keys { SOURCE, TARGET };

// Four queries are computed together, to hide the latency of each sum. They are either one head of
// four rows with the same slots, which share each reading of a key, or four heads of one row.
enum { BUNDLE = 4 };
typedef struct {
    long row, head;  // These are the first query's.
    int rows, heads;
} Bundle;

INLINE const int32_t *slots_of(const Call *call, const Run *run, long row) {
    int sentence = run->sentences[row];
    if (call->mode == SOURCE) return run->sources.items + sentence * run->sources.stride;
    return run->targets.items + (run->forcing ? sentence : row) * run->targets.stride;
}

// Return how many of its slots the row attends to.
INLINE int length_of(const Call *call, const Run *run, long row) {
    return call->mode == SOURCE ? run->sources.lengths[run->sentences[row]] : run->positions[row] + 1;
}

// One query's softmax so far, which is kept relative to its highest score.
typedef struct {
    floats totals, fade;  // The sums before the newest 16 keys are multiplied by `fade`.
    float highest, weights[LANES];
} Softmax;

// Weigh a row's 16 keys from `start` on. `spread` has their products with its query.
// `vectors`, if any, are each head's bias by offset, with 16 more of the furthest on each side.
INLINE void weigh(const Call *call, const Run *run, long row, long head, int start, floats spread[LANES],
                  Softmax *softmax) {
    floats scores = sums_of(spread) * call->scale;
    if (call->vectors) {
        int reach = run->relative_distance + LANES;
        int offset = MIN(MAX(start - run->positions[row], -reach), run->relative_distance);
        scores += AT(call->vectors + head * (2 * reach + 1) + reach + offset);
    }
    ints visible = LANE + start < length_of(call, run, row);
    scores = where(visible, scores, splat(-INFINITE));
    long query = ((long)call->layer * run->rows + row) * run->heads + head;
    if (run->columns && call->mode == SOURCE) AT(run->scores + query * run->columns + start) = scores;
    float before = softmax->highest, best = max_of(scores);
    softmax->highest = MAX(before, best);
    softmax->fade = start ? exponential(splat(before - softmax->highest)) : ZEROS;
    AT(softmax->weights) = where(visible, exponential(scores - softmax->highest), ZEROS);
    softmax->totals = softmax->totals * softmax->fade + AT(softmax->weights);
}

// Keys come 16 at a time. `narrow`, `size` and the bundle's counts are constants where this is inlined.
INLINE void attend_bundle(const Call *call, const Run *run, Bundle b, int narrow, int size) {
#define EACH_QUERY UNROLLED for (int q = 0; q < b.rows * b.heads; q++)
    long to_values = stored_bytes(call->outputs, narrow), head_bytes = stored_bytes(size, narrow);
    long query_stride = b.rows > 1 ? run->stride : size, key_stride = b.rows > 1 ? 0 : head_bytes;
    const float *query = row_of(run, call->input, b.row) + b.head * size;
    float *y = row_of(run, call->output, b.row) + b.head * size;
    const char *pool = run->pool + 2 * call->layer * to_values + b.head * head_bytes, *keys[LANES];
    const int32_t *slots = slots_of(call, run, b.row);
    int length = length_of(call, run, b.row + b.rows - 1);
    // Meanwhile the next row's keys and values are fetched, unless it has the same.
    long next_row = MIN(b.row + b.rows, run->rows - 1);
    const int32_t *next_slots = slots_of(call, run, next_row);
    int next_length = length_of(call, run, next_row);

    Softmax softmax[BUNDLE];
    EACH_QUERY softmax[q].totals = ZEROS, softmax[q].highest = -INFINITE;
    for (int start = 0; start < length; start += LANES) {
        int count = MIN(LANES, length - start);
        floats spread[BUNDLE][LANES];
        for (int i = 0; i < count; i++) {
            keys[i] = pool + slots[start + i] * run->slot_bytes;
            floats sums[BUNDLE];
            EACH_QUERY sums[q] = products(query + q * query_stride, keys[i] + q * key_stride, size, narrow);
            EACH_QUERY spread[q][i] = sums[q];
            if (next_slots == slots) continue;
            const char *next = pool + next_slots[MIN(start + i, next_length - 1)] * run->slot_bytes;
            for (long at = 0; at < b.heads * head_bytes; at += 64)
                __builtin_prefetch(next + at, 0, 2), __builtin_prefetch(next + to_values + at, 0, 2);
        }
        for (int i = count; i < LANES; i++) EACH_QUERY spread[q][i] = ZEROS;
        EACH_QUERY weigh(call, run, b.row + q % b.rows, b.head + q % b.heads, start, spread[q], &softmax[q]);

        for (int at = 0; at < size; at += PAIR) {
            floats low[BUNDLE] = {0}, high[BUNDLE] = {0}, first, second;
            if (start) EACH_QUERY {
                low[q] = AT(y + q * query_stride + at) * softmax[q].fade;
                high[q] = AT(y + q * query_stride + at + LANES) * softmax[q].fade;
            }
            for (int i = 0; i < count; i++) EACH_QUERY {
                load_pair(keys[i] + to_values + q * key_stride, at, narrow, &first, &second);
                low[q] += softmax[q].weights[i] * first, high[q] += softmax[q].weights[i] * second;
            }
            EACH_QUERY AT(y + q * query_stride + at) = low[q], AT(y + q * query_stride + at + LANES) = high[q];
        }
    }
    EACH_QUERY {
        float share = 1 / sum_of(softmax[q].totals);
        for (int at = 0; at < size; at += LANES) AT(y + q * query_stride + at) *= share;
    }
}

// Attend for BUNDLE rows that share their slots, or for one row.
INLINE void attend_rows(const Call *call, const Run *run, long row, int shared, int narrow, int size) {
    for (long head = 0; head < run->heads;) {
        int heads = !shared && head + BUNDLE <= run->heads ? BUNDLE : 1;
        if (shared) attend_bundle(call, run, (Bundle){row, head, BUNDLE, 1}, narrow, size);
        else if (heads > 1) attend_bundle(call, run, (Bundle){row, head, 1, BUNDLE}, narrow, size);
        else attend_bundle(call, run, (Bundle){row, head, 1, 1}, narrow, size);
        head += heads;
    }
}

INLINE int share_slots(const Call *call, const Run *run, long row, long end) {
    for (long other = row + 1; other < row + BUNDLE; other++)
        if (other == end || slots_of(call, run, other) != slots_of(call, run, row)) return 0;
    return 1;
}

// The usual sizes of a head get loops of their own, which the compiler unrolls.
static void attend(const Call *call, const Run *run, long row, long end) {
    while (row < end) {
        int shared = share_slots(call, run, row, end);
        if (!run->int8) attend_rows(call, run, row, shared, 0, run->head_size);
        else if (run->head_size == 32) attend_rows(call, run, row, shared, 1, 32);
        else if (run->head_size == 64) attend_rows(call, run, row, shared, 1, 64);
        else attend_rows(call, run, row, shared, 1, run->head_size);
        for (long last = row + (shared ? BUNDLE : 1); row < last; row++)  // The heads may be padded.
            if (run->heads * run->head_size < call->outputs)
                memset(row_of(run, call->output, row) + call->outputs - PAIR, 0, PAIR * sizeof(float));
    }
}
