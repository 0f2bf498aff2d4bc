/* A small runtime with a hierarchical heap of its own, which leaves counting and scheduling to
 * tallyheap. Objects are immutable, so they point only to their own level or to shallower ones. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <tallyheap.h>

enum { CHUNK_SIZE = 32 * 1024, MAX_DEPTH = 4, ROOTS = 4 };

typedef struct object {
    size_t size;
    struct object *forward;
    struct object *next;
    struct object *shared;
    uint64_t values[];
} object;

/* It lies at the start of its chunk, which is aligned to its size. */
typedef struct chunk {
    struct chunk *next;
    char *frontier;
    tallyheap_purpose purpose;
    unsigned depth;
} chunk;

/* The collector moves this record, and the scheduling state with it. */
typedef struct thread {
    tallyheap_tally tally;
    object *roots[ROOTS];
} thread;

typedef struct worker {
    /* Compiled code would keep these two in registers. */
    char *frontier;
    char *limit;

    tallyheap_books *books;
    uint32_t proc;
    thread *thread;
    chunk *open;
    chunk *levels[MAX_DEPTH];
    unsigned depth;
    /* Levels above this one are shared with others, and must not move. */
    unsigned shallowest;

    /* The runtime's own sums, against which tallyheap is checked. */
    uint64_t allocated;
    uint64_t survived;
    uint64_t collections;
} worker;

/* Exits with a message unless `status` is TALLYHEAP_OK. */
void check(tallyheap_status status);

chunk *chunk_new(tallyheap_purpose purpose, unsigned depth);
char *chunk_start(chunk *c);
char *chunk_limit(chunk *c);

void worker_start(worker *w, tallyheap_books *books, uint32_t proc);
/* Frees the worker's chunks, and returns the bytes of the objects that were in them. */
uint64_t worker_free(worker *w);
/* Reports the frontier. The counts are exact for this processor afterwards. */
void commit(worker *w);
void enter_level(worker *w);
void leave_level(worker *w);
/* The slow path: may collect, so only the thread's roots are valid afterwards. */
void refill(worker *w);

static inline object *allocate(worker *w, size_t values) {
    size_t size = sizeof(object) + values * sizeof(uint64_t);
    if ((size_t)(w->limit - w->frontier) < size) {
        refill(w);
    }
    object *o = (object *)(void *)w->frontier;
    w->frontier += size;
    w->allocated += size;
    *o = (object){.size = size};
    return o;
}

#endif
