// The end of a post-norm sub-layer, LayerNorm(x + dropout(update)), and its gradients.
#pragma once
#include "tensors.h"

typedef struct {
    Work work;  // An item is a share of the rows.
    int32_t rows, width, backward;  // The width is a multiple of 16.
    float epsilon;
    Matrix x, update;
    Matrix keep;  // Dropout multiplies the update by it. Its data is NULL if there is no dropout.
    Matrix output;  // The backward pass reads the output's gradient here.
    Matrix of_x, of_update;
    const float *gain, *bias;
    float *sums;  // [items, 3, width]: the gain's gradient, the bias's, and room for a row
} AddNorm;

// Leave a row's sum in `centred`, less its mean, and return one over its standard deviation.
INLINE float centre(const AddNorm *restrict n, int bfloat16, int width, long row, float *restrict centred) {
    floats total = ZEROS, squares = ZEROS;
    for (int at = 0; at < width; at += LANES) {
        floats update = read_vector(n->update, bfloat16, row, at);
        if (n->keep.data) update *= read_vector(n->keep, bfloat16, row, at);
        total += AT(centred + at) = read_vector(n->x, bfloat16, row, at) + update;
    }
    float mean = sum_of(total) / width;
    for (int at = 0; at < width; at += LANES) {
        AT(centred + at) -= mean;
        squares += AT(centred + at) * AT(centred + at);
    }
    return 1 / __builtin_sqrtf(sum_of(squares) / width + n->epsilon);
}

INLINE void norm_forward(const AddNorm *restrict n, int bfloat16, int width, long row, float *restrict centred) {
    float scale = centre(n, bfloat16, width, row, centred);
    for (int at = 0; at < width; at += LANES)
        write_vector(n->output, bfloat16, row, at, AT(centred + at) * scale * AT(n->gain + at) + AT(n->bias + at));
}

INLINE void norm_backward(const AddNorm *restrict n, int bfloat16, int width, long row, float *restrict centred,
                          float *restrict sums) {
    float scale = centre(n, bfloat16, width, row, centred);
    floats total = ZEROS, along = ZEROS;
    for (int at = 0; at < width; at += LANES) {
        floats given = read_vector(n->output, bfloat16, row, at);
        AT(sums + at) += given * AT(centred + at) * scale, AT(sums + width + at) += given;
        total += given * AT(n->gain + at), along += given * AT(n->gain + at) * AT(centred + at);
    }
    float mean = sum_of(total) / width, slope = sum_of(along) / width * scale * scale;
    for (int at = 0; at < width; at += LANES) {
        floats given = read_vector(n->output, bfloat16, row, at) * AT(n->gain + at);
        floats gradient = (given - mean - AT(centred + at) * slope) * scale;
        write_vector(n->of_x, bfloat16, row, at, gradient);
        if (n->keep.data) write_vector(n->of_update, bfloat16, row, at, gradient * read_vector(n->keep, bfloat16, row, at));
    }
}

INLINE void add_norm_rows(const AddNorm *n, int bfloat16, int width, long item, float *centred) {
    float *sums = n->sums + 3 * item * width;
    memset(sums, 0, 2 * width * sizeof *sums);
    for (long row = n->rows * item / n->work.items; row < n->rows * (item + 1) / n->work.items; row++) {
        if (n->backward) norm_backward(n, bfloat16, width, row, centred, sums);
        else norm_forward(n, bfloat16, width, row, centred);
    }
}

// A row of the smallest preset's width stays in registers.
EXPORT void nmt_add_norm(const AddNorm *shared) {
    const AddNorm n = *shared;
    EACH_ITEM(item, n.work) {
        float short_row[128], *long_row = n.sums + (3 * item + 2) * n.width;
        if (n.width != 128) add_norm_rows(&n, n.work.bfloat16, n.width, item, long_row);
        else if (n.work.bfloat16) add_norm_rows(&n, 1, 128, item, short_row);
        else add_norm_rows(&n, 0, 128, item, short_row);
    }
}
