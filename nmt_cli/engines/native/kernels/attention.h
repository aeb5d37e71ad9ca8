// Attention of one row over a list of slots, so that nothing is padded or copied.
#pragma once
#include "program.h"
#include "vector.h"

enum Keys { SOURCE, TARGET };

// Returns how many the row attends to.
INLINE int slots_of(const Call *call, const Batch *batch, long row, const int32_t **slots) {
    int sentence = batch->sentences[row];
    *slots = call->mode == SOURCE ? batch->sources.items + sentence * batch->sources.stride
                                  : batch->targets.items + row * batch->targets.stride;
    return call->mode == SOURCE ? batch->sources.lengths[sentence] : batch->positions[row] + 1;
}

// Keys come 16 at a time. The softmax is kept relative to the highest score so far.
// `vectors`, if any, are each head's bias by offset, with 16 more of the furthest on each side.
INLINE void attend_heads(const Call *call, const Batch *batch, long row, int narrow, int size) {
    const int32_t *slots, *next_slots;
    int position = batch->positions[row], length = slots_of(call, batch, row, &slots);
    // Meanwhile the next row's keys and values are fetched or, if it has the same, the next head's.
    int next_length = slots_of(call, batch, MIN(row + 1, batch->rows - 1), &next_slots);
    int reach = batch->relative_distance + LANES;
    long to_values = stored_bytes(call->outputs, narrow), head_bytes = stored_bytes(size, narrow);
    long columns = call->mode == SOURCE ? batch->columns : 0;
    long first_head = ((long)call->layer * batch->rows + row) * batch->heads;
    const float *query = row_of(batch, call->input, row);
    float *y = row_of(batch, call->output, row);
    memset(y, 0, call->outputs * sizeof *y);

    for (long head = 0; head < batch->heads; head++, query += size, y += size) {
        const char *pool = batch->pool + 2 * call->layer * to_values + head * head_bytes, *keys[LANES];
        float highest = -INFINITE;
        floats totals = ZEROS;
        for (int start = 0; start < length; start += LANES) {
            int count = MIN(LANES, length - start);
            floats spread[LANES];
            for (int i = 0; i < count; i++) {
                keys[i] = pool + slots[start + i] * batch->slot_bytes;
                const char *next = pool + next_slots[MIN(start + i, next_length - 1)] * batch->slot_bytes;
                next += next == keys[i] ? head_bytes : 0;
                for (long at = 0; at < head_bytes; at += 64)
                    __builtin_prefetch(next + at, 0, 2), __builtin_prefetch(next + to_values + at, 0, 2);
                spread[i] = products(query, keys[i], size, narrow);
            }
            for (int i = count; i < LANES; i++) spread[i] = ZEROS;
            floats scores = sums_of(spread) * call->scale;
            if (call->vectors) {
                int offset = MIN(MAX(start - position, -reach), batch->relative_distance);
                scores += AT(call->vectors + head * (2 * reach + 1) + reach + offset);
            }
            scores = where(LANE < count, scores, splat(-INFINITE));
            if (columns) AT(batch->scores + (first_head + head) * columns + start) = scores;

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
static void attend(const Call *call, const Batch *batch, long row) {
    if (!batch->int8) attend_heads(call, batch, row, 0, batch->head_size);
    else if (batch->head_size == 32) attend_heads(call, batch, row, 1, 32);
    else if (batch->head_size == 64) attend_heads(call, batch, row, 1, 64);
    else attend_heads(call, batch, row, 1, batch->head_size);
}
