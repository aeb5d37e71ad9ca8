// Attention over lists of slots, so that nothing is padded or copied.
#pragma once
#include "program.h"
#include "vector.h"

enum Keys { SOURCE, TARGET };
enum { QUERIES = 4 };  // This many rows with one list of slots share each reading of the keys.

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

// Attend for `rows` rows from `row` on, which share a list. Keys come 16 at a time.
INLINE void attend_heads(const Call *call, const Run *run, long row, int rows, int narrow, int size) {
    // Meanwhile the next row's keys and values are fetched or, if it has the same, the next head's.
    long next_row = MIN(row + rows, run->rows - 1), stride = run->stride;
    const int32_t *slots = slots_of(call, run, row), *next_slots = slots_of(call, run, next_row);
    int length = length_of(call, run, row + rows - 1), next_length = length_of(call, run, next_row);
    long to_values = stored_bytes(call->outputs, narrow), head_bytes = stored_bytes(size, narrow);
    const float *query = row_of(run, call->input, row);
    float *y = row_of(run, call->output, row);
    for (int r = 0; r < rows; r++) memset(y + r * stride, 0, call->outputs * sizeof *y);

    for (long head = 0; head < run->heads; head++, query += size, y += size) {
        const char *pool = run->pool + 2 * call->layer * to_values + head * head_bytes, *keys[LANES];
        Softmax softmax[QUERIES];
        for (int r = 0; r < rows; r++) softmax[r].totals = ZEROS, softmax[r].highest = -INFINITE;
        for (int start = 0; start < length; start += LANES) {
            int count = MIN(LANES, length - start);
            floats spread[QUERIES][LANES];
            for (int i = 0; i < count; i++) {
                keys[i] = pool + slots[start + i] * run->slot_bytes;
                floats sums[QUERIES];
                UNROLLED for (int r = 0; r < rows; r++)
                    sums[r] = products(query + r * stride, keys[i], size, narrow);
                UNROLLED for (int r = 0; r < rows; r++) spread[r][i] = sums[r];
                if (row && next_slots == slots) continue;  // The next row needs no others.
                const char *next = pool + next_slots[MIN(start + i, next_length - 1)] * run->slot_bytes;
                next += next == keys[i] ? head_bytes : 0;
                for (long at = 0; at < head_bytes; at += 64)
                    __builtin_prefetch(next + at, 0, 2), __builtin_prefetch(next + to_values + at, 0, 2);
            }
            for (int i = count; i < LANES; i++)
                UNROLLED for (int r = 0; r < rows; r++) spread[r][i] = ZEROS;
            UNROLLED for (int r = 0; r < rows; r++)
                weigh(call, run, row + r, head, start, spread[r], &softmax[r]);

            for (int at = 0; at < size; at += PAIR) {
                floats low[QUERIES], high[QUERIES], first, second;
                UNROLLED for (int r = 0; r < rows; r++) {
                    low[r] = AT(y + r * stride + at) * softmax[r].fade;
                    high[r] = AT(y + r * stride + at + LANES) * softmax[r].fade;
                }
                for (int i = 0; i < count; i++) {
                    load_pair(keys[i] + to_values, at, narrow, &first, &second);
                    UNROLLED for (int r = 0; r < rows; r++)
                        low[r] += softmax[r].weights[i] * first, high[r] += softmax[r].weights[i] * second;
                }
                UNROLLED for (int r = 0; r < rows; r++)
                    AT(y + r * stride + at) = low[r], AT(y + r * stride + at + LANES) = high[r];
            }
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            float share = 1 / sum_of(softmax[r].totals);
            for (int at = 0; at < size; at += LANES) AT(y + r * stride + at) *= share;
        }
    }
}

// The usual sizes of a head get loops of their own, which the compiler unrolls.
INLINE void attend_rows(const Call *call, const Run *run, long row, int rows) {
    if (!run->int8) attend_heads(call, run, row, rows, 0, run->head_size);
    else if (run->head_size == 32) attend_heads(call, run, row, rows, 1, 32);
    else if (run->head_size == 64) attend_heads(call, run, row, rows, 1, 64);
    else attend_heads(call, run, row, rows, 1, run->head_size);
}

INLINE int share_slots(const Call *call, const Run *run, long row, long end) {
    for (long other = row + 1; other < row + QUERIES; other++)
        if (other == end || slots_of(call, run, other) != slots_of(call, run, row)) return 0;
    return 1;
}

static void attend(const Call *call, const Run *run, long row, long end) {
    while (row < end) {
        int shared = share_slots(call, run, row, end);
        if (shared) attend_rows(call, run, row, QUERIES);
        else attend_rows(call, run, row, 1);
        row += shared ? QUERIES : 1;
    }
}
