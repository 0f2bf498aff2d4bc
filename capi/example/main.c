/* Runs a program on the example runtime, and checks tallyheap's counts against the runtime's own. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

enum { PROCS = 4, ROUNDS = 20, STEPS = 20000, LIST_LENGTH = 500, SHARED_OBJECT = 24 };
enum { TABLE, HISTORY, LIST };

static chunk *shared;

static void expect(const char *what, uint64_t actual, uint64_t expected) {
    if (actual != expected) {
        fprintf(stderr, "%s: %" PRIu64 ", expected %" PRIu64 "\n", what, actual, expected);
        exit(EXIT_FAILURE);
    }
}

static void prepend(worker *w, int root, size_t values, uint64_t value) {
    object *o = allocate(w, values);
    o->next = w->thread->roots[root];
    o->shared = w->thread->roots[TABLE];
    o->values[0] = value;
    w->thread->roots[root] = o;
    check(tallyheap_record_size(w->books, w->proc, o->size));
}

static uint64_t sum(const object *list) {
    uint64_t total = 0;
    for (; list; list = list->next) {
        total += list->values[0] * list->shared->values[0];
    }
    return total;
}

/* All processors advance this chunk, and the one whose exchange succeeds is charged. */
static void allocate_shared(worker *w) {
    char *from = __atomic_load_n(&shared->frontier, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&shared->frontier, &from, from + SHARED_OBJECT, 0,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    check(tallyheap_advance(w->books, w->proc, TALLYHEAP_PURPOSE_PROGRAM, chunk_start(shared),
                            chunk_limit(shared), from, from + SHARED_OBJECT, &w->thread->tally));
    check(tallyheap_record_size(w->books, w->proc, SHARED_OBJECT));
    w->allocated += SHARED_OBJECT;
}

static void *program(void *argument) {
    worker *w = argument;
    prepend(w, TABLE, 1, 1);
    /* Half of the workers act as if a sibling could see their first level. */
    w->shallowest = w->proc % 2;
    enter_level(w);
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        enter_level(w);
        for (uint64_t step = 0; step < STEPS; step++) {
            if (step % LIST_LENGTH == 0) {
                w->thread->roots[LIST] = NULL;
            }
            prepend(w, LIST, 1 + (step + w->proc) % 7, 1);
        }
        expect("the list", sum(w->thread->roots[LIST]), LIST_LENGTH);
        prepend(w, HISTORY, 1, round);
        allocate_shared(w);
        leave_level(w);

        /* Others may be in the middle of a lease, but a processor's own count is exact. */
        uint64_t counted = 0;
        commit(w);
        check(tallyheap_bytes_allocated_of_proc(w->books, w->proc, &counted));
        expect("bytes after a commit", counted, w->allocated);
    }
    expect("the history", sum(w->thread->roots[HISTORY]), ROUNDS * (ROUNDS + 1) / 2);
    return NULL;
}

int main(void) {
    tallyheap_books *books = NULL;
    worker workers[PROCS];
    pthread_t threads[PROCS];

    check(tallyheap_create(PROCS, &books));
    shared = chunk_new(TALLYHEAP_PURPOSE_PROGRAM, 0);
    for (uint32_t p = 0; p < PROCS; p++) {
        worker_start(&workers[p], books, p);
        expect("pthread_create", (uint64_t)pthread_create(&threads[p], NULL, program, &workers[p]), 0);
    }

    uint64_t allocated = 0, survived = 0, collections = 0, fresh = 0;
    uint64_t left = PROCS * ROUNDS * SHARED_OBJECT;
    tallyheap_tally joined = {0};
    for (uint32_t p = 0; p < PROCS; p++) {
        worker *w = &workers[p];
        expect("pthread_join", (uint64_t)pthread_join(threads[p], NULL), 0);
        joined = tallyheap_tally_sum(joined, w->thread->tally);
        fresh += w->thread->tally.fresh;
        allocated += w->allocated;
        survived += w->survived;
        collections += w->collections;
        expect("a worker collected", w->collections > 0, 1);
        left += worker_free(w);
    }
    free(shared);
    /* One processor frees what all have allocated, as a concurrent collector would. */
    check(tallyheap_reclaim(books, 0, left));

    tallyheap_usage usage;
    tallyheap_moves copies, work;
    tallyheap_histogram sizes;
    check(tallyheap_get_usage(books, TALLYHEAP_ALL_PROCS, &usage));
    check(tallyheap_get_moves(books, TALLYHEAP_ALL_PROCS, TALLYHEAP_PURPOSE_COPIES, &copies));
    check(tallyheap_get_moves(books, TALLYHEAP_ALL_PROCS, TALLYHEAP_PURPOSE_METADATA, &work));
    check(tallyheap_get_histogram(books, TALLYHEAP_ALL_PROCS, TALLYHEAP_HISTOGRAM_SIZES, 0.5, &sizes));
    expect("allocated", usage.allocated, allocated);
    expect("reclaimed", usage.reclaimed, allocated);
    expect("collections", usage.collections, collections);
    expect("copies that were kept", copies.forward - copies.backward, survived);
    expect("copies were moved back", copies.backward > 0, 1);
    expect("work list", work.backward, work.forward);
    expect("sum of sizes", sizes.sum, allocated);
    expect("fresh bytes after the joins", joined.fresh, fresh);

    char summary[16384];
    size_t size = sizeof summary;
    check(tallyheap_summary(books, TALLYHEAP_FORMAT_TEXT, summary, &size));
    printf("%s\nall %" PRIu64 " bytes agree with the runtime's own sum\n", summary, allocated);
    tallyheap_destroy(books);
    return EXIT_SUCCESS;
}
