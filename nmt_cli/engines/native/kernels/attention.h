// Attention of one row over a list of slots, so that nothing is padded or copied.
#pragma once
#include "program.h"
#include "vector.h"

enum Keys { SOURCE, TARGET };

// Returns how many the row attends to.
INLINE int slots_of(const Call *call, const Run *run, long row, const int32_t **slots) {
    int sentence = run->sentences[row];
    *slots = call->mode == SOURCE ? run->sources.items + sentence * run->sources.stride
                                  : run->targets.items + (run->forcing ? sentence : row) * run->targets.stride;
    return call->mode == SOURCE ? run->sources.lengths[sentence] : run->positions[row] + 1;
}

// Keys come 16 at a time. The softmax is kept relative to the highest score so far.
// `vectors`, if any, are each head's bias by offset, with 16 more of the furthest on each side.
INLINE void attend_heads(const Call *call, const Run *run, long row, int narrow, int size) {
    const int32_t *slots, *next_slots;
    int position = run->positions[row], length = slots_of(call, run, row, &slots);
    // Meanwhile the next row's keys and values are fetched or, if it has the same, the next head's.
    int next_length = slots_of(call, run, MIN(row + 1, run->rows - 1), &next_slots);
    int reach = run->relative_distance + LANES;
    long to_values = stored_bytes(call->outputs, narrow), head_bytes = stored_bytes(size, narrow);
    long columns = call->mode == SOURCE ? run->columns : 0;
    long first_head = ((long)call->layer * run->rows + row) * run->heads;
    const float *query = row_of(run, call->input, row);
    float *y = row_of(run, call->output, row);
    memset(y, 0, call->outputs * sizeof *y);

    for (long head = 0; head < run->heads; head++, query += size, y += size) {
        const char *pool = run->pool + 2 * call->layer * to_values + head * head_bytes, *keys[LANES];
        float highest = -INFINITE;
        floats totals = ZEROS;
        for (int start = 0; start < length; start += LANES) {
            int count = MIN(LANES, length - start);
            floats spread[LANES];
            for (int i = 0; i < count; i++) {
                keys[i] = pool + slots[start + i] * run->slot_bytes;
                const char *next = pool + next_slots[MIN(start + i, next_length - 1)] * run->slot_bytes;
                next += next == keys[i] ? head_bytes : 0;
                for (long at = 0; at < head_bytes; at += 64)
                    __builtin_prefetch(next + at, 0, 2), __builtin_prefetch(next + to_values + at, 0, 2);
                spread[i] = products(query, keys[i], size, narrow);
            }
            for (int i = count; i < LANES; i++) spread[i] = ZEROS;
            floats scores = sums_of(spread) * call->scale;
            if (call->vectors) {
                int offset = MIN(MAX(start - position, -reach), run->relative_distance);
                scores += AT(call->vectors + head * (2 * reach + 1) + reach + offset);
            }
            scores = where(LANE < count, scores, splat(-INFINITE));
            if (columns) AT(run->scores + (first_head + head) * columns + start) = scores;

            float before = highest, best = max_of(scores);
            highest = MAX(before, best);
            floats fade = start ? exponential(splat(before - highest)) : ZEROS;
            floats weights = exponential(scores - highest);
            totals = totals * fade + weights;
            float weight[LANES];
            AT(weight) = weights;
            for (int at = 0; at < size; at += PAIR) {
                floats low = AT(y + at) * fade, high = AT(y + at + LANES) * fade, first, second;
                for (int i = 0; i < count; i++) {
                    load_pair(keys[i] + to_values, at, narrow, &first, &second);
                    low += weight[i] * first, high += weight[i] * second;
                }
                AT(y + at) = low, AT(y + at + LANES) = high;
            }
        }
        float share = 1 / sum_of(totals);
        for (int at = 0; at < size; at += LANES) AT(y + at) *= share;
    }
}

// The usual sizes of a head get loops of their own, which the compiler unrolls.
static void attend(const Call *call, const Run *run, long row) {
    if (!run->int8) attend_heads(call, run, row, 0, run->head_size);
    else if (run->head_size == 32) attend_heads(call, run, row, 1, 32);
    else if (run->head_size == 64) attend_heads(call, run, row, 1, 64);
    else attend_heads(call, run, row, 1, run->head_size);
}
