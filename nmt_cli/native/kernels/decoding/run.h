// The entry points of the native engine.
//
// The caller's thread runs a program. Helper threads, which Python starts, take chunks of each
// call if they get there first. So a helper that has lost its core holds up one chunk at most.
#pragma once
#include "attention.h"
#include "../cpu.h"
#include "rescoring.h"
#include "sparse.h"

enum { SPINS = 200, CHUNKS_A_THREAD = 4 };

// A chunk is a part of the vocabulary, some of a preview's blocks, some of a linear layer's outputs, or some rows.
static long items_of(const Call *call, const Run *run) {
    return call->kernel == OUTPUT   ? run->threads
           : call->kernel == PREVIEW ? blocks_of(call)
           : call->kernel == LINEAR ? call->outputs / PANEL
           : call->kernel == SPARSE ? call->outputs / STRIP
                                    : run->rows;
}

static void run_chunk(const Call *call, const Run *run, long chunk, long chunks) {
    static void (*const on_item[])(const Call *, const Run *, long) = {
        [EMBED] = embed,       [ROTATE] = rotate,        [NORM] = norm,         [QUANTIZE] = quantize,
        [LIST] = list_nonzero, [SPARSE] = sparse_linear, [ACTIVATE] = activate, [STORE] = store,
        [OUTPUT] = output,     [SELECT] = select_best,   [TABULATE] = tabulate, [PREVIEW] = preview,
        [RESCORE] = rescore};
    long items = items_of(call, run), first = items * chunk / chunks, end = items * (chunk + 1) / chunks;
    if (call->kernel == LINEAR) linear(call, run, first, end);
    else if (call->kernel == ATTEND) attend(call, run, first, end);
    else
        for (long item = first; item < end; item++) on_item[call->kernel](call, run, item);
}

static int chunks_of(const Call *call, const Run *run) {
    int heavy = call->kernel == OUTPUT || call->kernel == LINEAR || call->kernel == SPARSE ||
                call->kernel == ATTEND || call->kernel == PREVIEW || call->kernel == RESCORE;
    long worthwhile = heavy ? items_of(call, run) : run->rows / 8 + 1;
    return run->threads == 1 ? 1 : MIN(worthwhile, CHUNKS_A_THREAD * run->threads);
}

// Run a chunk, and return whether there was one left. The call cannot change meanwhile.
static int take_chunk(Run *run) {
    int left = run->unclaimed > 0 ? run->unclaimed-- : 0;
    if (left <= 0) return 0;
    run_chunk(run->call, run, run->chunks - left, run->chunks);
    run->unfinished--;
    return 1;
}

// After a moment, let another process have the core.
static void wait_a_little(int *spins) {
    *spins += *spins < SPINS;
    if (*spins < SPINS) pause_core();
    else yield_core();
}

EXPORT void nmt_run(const Call *calls, int count, Run *run) {
    begin_thread();
    for (const Call *call = calls; call < calls + count; call++) {
        int chunks = chunks_of(call, run), spins = 0;
        if (chunks == 1) {
            run_chunk(call, run, 0, 1);
            continue;
        }
        run->call = call, run->chunks = chunks, run->unfinished = chunks;
        run->unclaimed = chunks;
        while (take_chunk(run)) continue;
        while (run->unfinished) wait_a_little(&spins);
    }
    end_thread();
}

EXPORT void nmt_help(Run *run) {
    begin_thread();
    for (int spins = 0; !run->dismissed;) {
        if (take_chunk(run)) spins = 0;
        else wait_a_little(&spins);
    }
    end_thread();
}

// Return how many words of inputs share a 16-bit sum, or 0 if all sums have 32 bits.
EXPORT int nmt_short_sum_words(void) { return SHORT_SUMS * DEPTH; }
