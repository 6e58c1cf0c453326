/* Residency is tracked in chunks of one page table. A fault may map any neighbour within that
 * span, so letting go of smaller ranges would leave pages behind, in proportion to the file. */
#include "golden/io/mapping.h"

#include "core/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    CHUNK_BYTES = 2 << 20,
    /* A chunk that nobody holds stays for a while, since the next row usually starts in it. */
    IDLE_CHUNKS = 8
};

typedef struct chunk_state {
    int holders;
    bool is_queued;
} chunk_state;

struct lc_mapping {
    char *bytes;
    int64_t size;
    int64_t skew; /* how far `bytes` lies past a chunk boundary */
    pthread_mutex_t lock;
    chunk_state *chunks;
    int64_t idle[IDLE_CHUNKS]; /* a ring of chunk numbers */
    int64_t idle_total;
};

lc_mapping *lc_mapping_open(int descriptor, int64_t size) {
    lc_mapping *mapping = lc_allocate(1, sizeof *mapping);
    chunk_state *chunks = lc_allocate(size / CHUNK_BYTES + 2, sizeof *chunks);
    char *bytes = mapping && chunks ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, descriptor, 0)
                                    : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        free(mapping);
        free(chunks);
        return NULL;
    }
    mapping->bytes = bytes;
    mapping->size = size;
    mapping->skew = (int64_t)((uintptr_t)bytes % CHUNK_BYTES);
    mapping->chunks = chunks;
    pthread_mutex_init(&mapping->lock, NULL);
    return mapping;
}

const char *lc_mapping_bytes(const lc_mapping *mapping) {
    return mapping->bytes;
}

static int64_t chunk_at(const lc_mapping *mapping, int64_t offset) {
    return (mapping->skew + offset) / CHUNK_BYTES;
}

/* A dropped page just faults in again, so neither a failure nor a race matters. */
static void drop_chunk(const lc_mapping *mapping, int64_t chunk) {
    const int64_t begin = lc_max(chunk * CHUNK_BYTES - mapping->skew, 0);
    const int64_t end = lc_min((chunk + 1) * CHUNK_BYTES - mapping->skew, mapping->size);
    madvise(mapping->bytes + begin, (size_t)(end - begin), MADV_DONTNEED);
}

/* Page faults bring the range in: MADV_POPULATE_READ is no faster, and slower on small pages. */
void lc_mapping_acquire(lc_mapping *mapping, int64_t offset, int64_t size) {
    const int64_t last = size > 0 ? chunk_at(mapping, offset + size - 1) : -1;
    pthread_mutex_lock(&mapping->lock);
    for (int64_t chunk = chunk_at(mapping, offset); chunk <= last; chunk++)
        mapping->chunks[chunk].holders++;
    pthread_mutex_unlock(&mapping->lock);
}

/* Queues an idle chunk, under the lock. Returns the chunk to drop in exchange, or -1. */
static int64_t queue_idle_chunk(lc_mapping *mapping, int64_t chunk) {
    int64_t *slot = &mapping->idle[mapping->idle_total % IDLE_CHUNKS];
    const int64_t oldest = *slot;
    *slot = chunk;
    mapping->chunks[chunk].is_queued = true;
    if (mapping->idle_total++ < IDLE_CHUNKS)
        return -1;
    chunk_state *state = &mapping->chunks[oldest];
    state->is_queued = false;
    return state->holders > 0 ? -1 : oldest;
}

void lc_mapping_release(lc_mapping *mapping, int64_t offset, int64_t size) {
    const int64_t last = size > 0 ? chunk_at(mapping, offset + size - 1) : -1;
    for (int64_t chunk = chunk_at(mapping, offset); chunk <= last; chunk++) {
        chunk_state *state = &mapping->chunks[chunk];
        pthread_mutex_lock(&mapping->lock);
        const bool became_idle = --state->holders == 0 && !state->is_queued;
        const int64_t dropped = became_idle ? queue_idle_chunk(mapping, chunk) : -1;
        pthread_mutex_unlock(&mapping->lock);
        if (dropped >= 0)
            drop_chunk(mapping, dropped);
    }
}

void lc_mapping_drop_idle(lc_mapping *mapping) {
    pthread_mutex_lock(&mapping->lock);
    for (int64_t i = 0; i < lc_min(mapping->idle_total, IDLE_CHUNKS); i++) {
        chunk_state *state = &mapping->chunks[mapping->idle[i]];
        state->is_queued = false;
        if (state->holders == 0)
            drop_chunk(mapping, mapping->idle[i]);
    }
    mapping->idle_total = 0;
    pthread_mutex_unlock(&mapping->lock);
}

void lc_mapping_close(lc_mapping *mapping) {
    if (!mapping)
        return;
    munmap(mapping->bytes, (size_t)mapping->size);
    pthread_mutex_destroy(&mapping->lock);
    free(mapping->chunks);
    free(mapping);
}
