/* tallyheap: exact allocation counters and a collection policy for a runtime with its own heap.
 *
 * Generated from the Rust source by `make header`. Do not edit it.
 *
 * Every function that can fail returns a status, and changes nothing unless that is TALLYHEAP_OK.
 * A call that takes `tallyheap_books *` and a `proc` acts for that processor, and two such calls for
 * one processor must not overlap. A call that takes `const tallyheap_books *` may come from any
 * thread at any time. A pointer must be valid or null, and null is an error unless it says otherwise.
 */

#ifndef TALLYHEAP_H
#define TALLYHEAP_H

#include <stddef.h>
#include <stdint.h>

// The most processors that one set of books can have.
#define TALLYHEAP_MAX_PROCS 65536

// tallyheap's default policy.
#define TALLYHEAP_RULE_BALANCED 0

// MaPLe's rule: 8 times the survivors, at least 1 MiB, chunks of at most 4 times the fresh bytes.
#define TALLYHEAP_RULE_MAPLE 1

// In a query, the `proc` that stands for all processors together.
#define TALLYHEAP_ALL_PROCS 4294967295

// The length of each collection, in nanoseconds.
#define TALLYHEAP_HISTOGRAM_PAUSES 0

// The share that survived each collection, in thousandths.
#define TALLYHEAP_HISTOGRAM_SURVIVAL 1

// The sizes given to `tallyheap_record_size`.
#define TALLYHEAP_HISTOGRAM_SIZES 2

// A table for people.
#define TALLYHEAP_FORMAT_TEXT 0

// One line of JSON.
#define TALLYHEAP_FORMAT_JSON 1

// The counters of all processors.
typedef struct tallyheap_books tallyheap_books;

// Zero, or one of the negative `TALLYHEAP_ERROR_` values.
typedef int tallyheap_status;

// A thread's scheduling state. It is plain data that starts as zeros: keep it in any object, and
// move or copy it freely.
typedef struct tallyheap_tally {
  // Exact bytes allocated since the thread's last collection.
  uint64_t fresh;
  // The bytes that survived that collection.
  uint64_t survived;
  // The bytes that it examined.
  uint64_t condemned;
  // The size of the chunks that it left.
  uint64_t footprint;
} tallyheap_tally;

// What a chunk is for: one of the `TALLYHEAP_PURPOSE_` values.
typedef uint32_t tallyheap_purpose;

// A policy.
typedef struct tallyheap_policy {
  // One of the `TALLYHEAP_RULE_` values.
  uint32_t rule;
  // Trades memory for time under the balanced rule: 0.25 to 64, or 0 for the default of 1.
  double slack;
} tallyheap_policy;

// One level of a thread's heap.
typedef struct tallyheap_level {
  // The bytes of its objects.
  uint64_t used;
  // The bytes of its chunks.
  uint64_t footprint;
} tallyheap_level;

// What a policy has decided.
typedef struct tallyheap_choice {
  // How many of the deepest levels to collect. Zero means no collection.
  size_t levels;
  // The shallowest of them; or the number of all levels, if there are none.
  size_t depth;
  // A few words on why, ending in a zero byte.
  char reason[64];
} tallyheap_choice;

// How far frontiers have moved for one purpose.
typedef struct tallyheap_moves {
  // The bytes of all moves forward.
  uint64_t forward;
  // The bytes of all moves backward. For the program, all that has been reclaimed.
  uint64_t backward;
} tallyheap_moves;

// The figures of one processor, or of all.
typedef struct tallyheap_usage {
  // Bytes of the program's objects.
  uint64_t allocated;
  // Those that have been freed.
  uint64_t reclaimed;
  // The difference; zero on a processor that has freed more than it allocated.
  uint64_t held;
  // The highest `held`. In the total it may be off by 64 KiB and a lease for each other processor.
  uint64_t peak_held;
  // Bytes of the collector's copies, with those that were moved back.
  uint64_t copied;
  // Collections recorded.
  uint64_t collections;
  // The time that they took.
  uint64_t collection_nanoseconds;
  // The bytes that they examined.
  uint64_t condemned;
  // Those of them that were alive.
  uint64_t survived;
} tallyheap_usage;

// A histogram in brief. Counts and sums are exact; the rest has three significant digits.
typedef struct tallyheap_histogram {
  // The number of values.
  uint64_t count;
  // Their sum.
  uint64_t sum;
  // The value at the quantile that was asked for.
  uint64_t at_quantile;
  // `buckets[n]` is the number of values of `n` bits: from 2^(n-1) to 2^n - 1.
  uint64_t buckets[65];
} tallyheap_histogram;

// The program's objects. Only these count as allocated and reclaimed.
#define TALLYHEAP_PURPOSE_PROGRAM 0

// Stacks, thread records and the like.
#define TALLYHEAP_PURPOSE_RUNTIME 1

// The collector's copies.
#define TALLYHEAP_PURPOSE_COPIES 2

// Work lists, remembered sets and the like.
#define TALLYHEAP_PURPOSE_METADATA 3

// Success.
#define TALLYHEAP_OK 0

// A pointer is null.
#define TALLYHEAP_ERROR_NULL -1

// There is no such processor.
#define TALLYHEAP_ERROR_PROC -2

// A frontier lies outside its chunk, or there is no lease.
#define TALLYHEAP_ERROR_OUTSIDE -3

// A call that moves a frontier forward was given a move backward.
#define TALLYHEAP_ERROR_BACKWARD -4

// A constant is unknown, or a number is out of range.
#define TALLYHEAP_ERROR_ARGUMENT -5

// More would be reclaimed than has been allocated and committed.
#define TALLYHEAP_ERROR_UNDERFLOW -6

// The buffer is too small.
#define TALLYHEAP_ERROR_BUFFER -7

// The library failed, and has said why on standard error.
#define TALLYHEAP_ERROR_INTERNAL -8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Opens the books for `procs` processors, 1 to `TALLYHEAP_MAX_PROCS`. It starts no threads.
tallyheap_status tallyheap_create(uint32_t procs, struct tallyheap_books **out);

// Frees the books, which no other call may be using. Null is allowed.
void tallyheap_destroy(struct tallyheap_books *books);

// Lends the bytes from `frontier` up to `limit` to code that bumps its own frontier for program
// objects. It replaces the processor's previous lease, so commit that first.
tallyheap_status tallyheap_lease(struct tallyheap_books *books,
                                 uint32_t proc,
                                 const void *frontier,
                                 const void *limit);

// Counts the bytes by which the leased frontier has moved since the lease or the last commit, and
// adds them to `tally`, which may be null. The rest of the lease stays valid.
tallyheap_status tallyheap_commit(struct tallyheap_books *books,
                                  uint32_t proc,
                                  const void *frontier,
                                  struct tallyheap_tally *tally);

// Counts the move of any chunk's frontier from `from` to `to`, in either direction, for the acting
// processor. The chunk is the bytes from `start` up to `limit`. No lease is needed or disturbed, so
// processors may move one frontier in turn, or call this after a compare-and-swap that succeeded.
//
// A forward move for the program is allocation, and is added to `tally`, which may be null. A
// backward one is reclaimed. Moves for the other purposes are neither.
tallyheap_status tallyheap_move(struct tallyheap_books *books,
                                uint32_t proc,
                                tallyheap_purpose purpose,
                                const void *start,
                                const void *limit,
                                const void *from,
                                const void *to,
                                struct tallyheap_tally *tally);

// Like `tallyheap_move`, but a move backward is an error.
tallyheap_status tallyheap_advance(struct tallyheap_books *books,
                                   uint32_t proc,
                                   tallyheap_purpose purpose,
                                   const void *start,
                                   const void *limit,
                                   const void *from,
                                   const void *to,
                                   struct tallyheap_tally *tally);

// Counts `bytes` of program objects as freed without a local collection, for instance by a
// concurrent one. Any processor may have allocated them.
tallyheap_status tallyheap_reclaim(struct tallyheap_books *books, uint32_t proc, uint64_t bytes);

// Records a collection that examined `condemned` bytes of program objects, found `survived` of
// them alive, left them in `footprint` bytes of chunks, and took `nanoseconds`. The difference is
// reclaimed. It also starts `tally` afresh, which may be null.
tallyheap_status tallyheap_collected(struct tallyheap_books *books,
                                     uint32_t proc,
                                     uint64_t condemned,
                                     uint64_t survived,
                                     uint64_t footprint,
                                     uint64_t nanoseconds,
                                     struct tallyheap_tally *tally);

// Adds one object to the histogram of sizes. It counts no bytes.
tallyheap_status tallyheap_record_size(struct tallyheap_books *books, uint32_t proc, uint64_t size);

// The state of a thread after it has joined another.
struct tallyheap_tally tallyheap_tally_sum(struct tallyheap_tally a, struct tallyheap_tally b);

// Decides whether a thread should collect, and how many levels. `levels` has `count` entries in
// order of depth, the last being the thread's own. None above the depth `shallowest` is taken.
// It is a pure function, and does not allocate.
tallyheap_status tallyheap_choose(const struct tallyheap_policy *policy,
                                  const struct tallyheap_tally *tally,
                                  const struct tallyheap_level *levels,
                                  size_t count,
                                  size_t shallowest,
                                  struct tallyheap_choice *out);

// The exact bytes that the program has allocated and committed on all processors. It is wait-free,
// and never decreases.
tallyheap_status tallyheap_bytes_allocated(const struct tallyheap_books *books, uint64_t *out);

// The same for one processor.
tallyheap_status tallyheap_bytes_allocated_of_proc(const struct tallyheap_books *books,
                                                   uint32_t proc,
                                                   uint64_t *out);

// The moves of one processor, or of `TALLYHEAP_ALL_PROCS`. It is wait-free.
tallyheap_status tallyheap_get_moves(const struct tallyheap_books *books,
                                     uint32_t proc,
                                     tallyheap_purpose purpose,
                                     struct tallyheap_moves *out);

// The figures of one processor, or of `TALLYHEAP_ALL_PROCS`.
tallyheap_status tallyheap_get_usage(const struct tallyheap_books *books,
                                     uint32_t proc,
                                     struct tallyheap_usage *out);

// One of the `TALLYHEAP_HISTOGRAM_` values, for one processor or merged over `TALLYHEAP_ALL_PROCS`.
// `quantile` is from 0 to 1.
tallyheap_status tallyheap_get_histogram(const struct tallyheap_books *books,
                                         uint32_t proc,
                                         uint32_t which,
                                         double quantile,
                                         struct tallyheap_histogram *out);

// Writes all figures to `buffer` in one of the `TALLYHEAP_FORMAT_` values, with a zero byte after
// them. `*size` is the size of the buffer, and becomes the size needed. If that is more, the status
// is `TALLYHEAP_ERROR_BUFFER` and the buffer is untouched; it may be null if `*size` is 0.
// Figures about memory that only tallyheap's own heap reports are zero.
tallyheap_status tallyheap_summary(const struct tallyheap_books *books,
                                   uint32_t format,
                                   char *buffer,
                                   size_t *size);

// A sentence for a status. The string is static.
const char *tallyheap_status_message(tallyheap_status status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TALLYHEAP_H */
