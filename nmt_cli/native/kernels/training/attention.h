// Attention within each sentence, and its gradients. Nothing is padded, and no weight is kept.
//
// An item is a sentence. Each head's queries go 16 at a time, one in each lane, so that the
// softmax over the keys needs no sum across lanes.
#pragma once
#include "tensors.h"

#if defined(__AVX512F__)
enum { COMBINED_ROWS = 8 };
#else
enum { COMBINED_ROWS = 4 };
#endif

typedef struct {
    Work work;
    int32_t heads, size;  // A head's size is a multiple of 16.
    int32_t causal, backward;
    float scale;
    const int32_t *query_bounds, *key_bounds;  // Sentence n has the rows from bounds[n] to bounds[n + 1].
    Matrix query, key, value;
    Matrix output;  // The backward pass reads the output's gradient here.
    Matrix of_query, of_key, of_value;
    float *scratch;  // Each thread takes `Head`'s arrays from it. fused.py makes room for them.
    int32_t most_keys;  // It is a multiple of 16.
} Attention;

// A head's rows as floats. The first four are [most_keys, size], the next two [most_keys, 16], and
// the last four [16, size] or its transpose.
typedef struct {
    float *keys, *values, *of_keys, *of_values, *weights, *of_scores, *queries, *of_output, *turned, *result;
} Head;

// Set or add to each row r of `out`: the sum over t of scalars[r * by_row + t * by_term] times row t
// of `terms`. It also overwrites the rows up to the next multiple of COMBINED_ROWS.
INLINE void combine(float *out, int adds, int rows, const float *scalars, long by_row, long by_term,
                    const float *terms, int count, int width) {
    for (int row = 0; row < rows; row += COMBINED_ROWS)
        for (int at = 0; at < width; at += LANES) {
            floats sums[COMBINED_ROWS];
            UNROLLED for (int r = 0; r < COMBINED_ROWS; r++) sums[r] = adds ? AT(out + (row + r) * width + at) : ZEROS;
            for (int t = 0; t < count; t++)
                UNROLLED for (int r = 0; r < COMBINED_ROWS; r++)
                    sums[r] += AT(terms + t * width + at) * scalars[(row + r) * by_row + t * by_term];
            UNROLLED for (int r = 0; r < COMBINED_ROWS; r++) AT(out + (row + r) * width + at) = sums[r];
        }
}

// Copy some rows of a head, and add rows of zeros up to a multiple of `multiple`.
INLINE void read_head(float *out, Matrix matrix, int bfloat16, long first, int rows, int multiple, long column, int size) {
    for (int row = 0; row < rows + -rows % (unsigned)multiple; row++)
        for (int at = 0; at < size; at += LANES)
            AT(out + row * size + at) = row < rows ? read_vector(matrix, bfloat16, first + row, column + at) : ZEROS;
}

INLINE void write_head(const float *in, Matrix matrix, int bfloat16, long first, int rows, long column, int size) {
    for (int row = 0; row < rows; row++)
        for (int at = 0; at < size; at += LANES)
            write_vector(matrix, bfloat16, first + row, column + at, AT(in + row * size + at));
}

// Give each key its weights for the 16 queries from position `first` on.
INLINE void weigh_keys(const Attention *a, Head h, int first, int keys, int size) {
    transpose(h.turned, h.queries, size);
    combine(h.weights, 0, keys, h.keys, size, 1, h.turned, size, LANES);
    floats *weights = &AT(h.weights), highest = splat(-INFINITE), total = ZEROS;
    ints last_visible = a->causal ? LANE + first : LANE + keys;
    for (int key = 0; key < keys; key++) {
        weights[key] = where(last_visible >= key, weights[key] * a->scale, splat(-INFINITE));
        highest = larger(highest, weights[key]);
    }
    for (int key = 0; key < keys; key++)
        total += weights[key] = where(last_visible >= key, exponential(weights[key] - highest), ZEROS);
    floats share = 1 / total;
    for (int key = 0; key < keys; key++) weights[key] *= share;
}

// Add 16 queries' share of the keys' and the values' gradients. Their own is left in `result`.
INLINE void differentiate(const Attention *a, Head h, int queries, int keys, int size) {
    transpose(h.turned, h.of_output, size);
    combine(h.of_scores, 0, keys, h.values, size, 1, h.turned, size, LANES);
    floats *weights = &AT(h.weights), *of_scores = &AT(h.of_scores), mean = ZEROS;
    for (int key = 0; key < keys; key++) mean += weights[key] * of_scores[key];
    for (int key = 0; key < keys; key++) of_scores[key] = weights[key] * (of_scores[key] - mean) * a->scale;
    for (int key = keys; key % COMBINED_ROWS; key++) weights[key] = of_scores[key] = ZEROS;
    combine(h.result, 0, queries, h.of_scores, 1, LANES, h.keys, keys, size);
    combine(h.of_keys, 1, keys, h.of_scores, LANES, 1, h.queries, queries, size);
    combine(h.of_values, 1, keys, h.weights, LANES, 1, h.of_output, queries, size);
}

INLINE void attend_in_sentence(const Attention *a, Head h, long sentence, long column, int bfloat16, int size) {
    long first_query = a->query_bounds[sentence], first_key = a->key_bounds[sentence];
    int queries = a->query_bounds[sentence + 1] - first_query, keys = a->key_bounds[sentence + 1] - first_key;
    read_head(h.keys, a->key, bfloat16, first_key, keys, COMBINED_ROWS, column, size);
    read_head(h.values, a->value, bfloat16, first_key, keys, COMBINED_ROWS, column, size);
    for (int at = 0; a->backward && at < (keys + -keys % (unsigned)COMBINED_ROWS) * size; at += LANES)
        AT(h.of_keys + at) = AT(h.of_values + at) = ZEROS;
    for (int first = 0; first < queries; first += LANES) {
        int count = MIN(LANES, queries - first), visible = a->causal ? first + count : keys;
        read_head(h.queries, a->query, bfloat16, first_query + first, count, LANES, column, size);
        weigh_keys(a, h, first, visible, size);
        if (a->backward) {
            read_head(h.of_output, a->output, bfloat16, first_query + first, count, LANES, column, size);
            differentiate(a, h, count, visible, size);
        } else combine(h.result, 0, count, h.weights, 1, LANES, h.values, visible, size);
        write_head(h.result, a->backward ? a->of_query : a->output, bfloat16, first_query + first, count, column, size);
    }
    if (a->backward) {
        write_head(h.of_keys, a->of_key, bfloat16, first_key, keys, column, size);
        write_head(h.of_values, a->of_value, bfloat16, first_key, keys, column, size);
    }
}

EXPORT void nmt_attend(const Attention *shared) {
    const Attention a = *shared;
    long rows = (long)a.most_keys * a.size, lanes = a.most_keys * LANES, block = LANES * a.size;
    float *own = a.scratch + a.work.thread_number() * (4 * rows + 2 * lanes + 4 * block), *blocks = own + 4 * rows + 2 * lanes;
    Head h = {own,    own + rows,     own + 2 * rows,     own + 3 * rows,    own + 4 * rows, own + 4 * rows + lanes,
              blocks, blocks + block, blocks + 2 * block, blocks + 3 * block};
    EACH_ITEM(sentence, a.work)
        for (long column = 0; column < a.heads * a.size; column += a.size) {
            if (a.size == 32) attend_in_sentence(&a, h, sentence, column, a.work.bfloat16, 32);
            else attend_in_sentence(&a, h, sentence, column, a.work.bfloat16, a.size);
        }
}
