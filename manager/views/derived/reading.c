#include "manager/views/derived/reading.h"

#include <stdlib.h>
#include <string.h>

struct reading {
    struct basis *basis;
    struct pod_list pods;
    struct source *sources[DERIVED_KINDS]; /* each is listed on first use */
    size_t counts[DERIVED_KINDS];
    size_t bytes;
    size_t references;
};

struct reading *reading_create(const struct resource *resource, struct job_reading *read)
{
    struct reading *reading = memory_allocate(sizeof *reading);
    reading->basis = basis_create(resource, read, &reading->pods);
    reading->references = 1;
    return reading;
}

struct reading *reading_hold(struct reading *reading)
{
    if (reading)
        reading->references++;
    return reading;
}

void reading_drop(struct reading *reading)
{
    if (!reading || --reading->references > 0)
        return;
    for (size_t kind = 0; kind < DERIVED_KINDS; kind++) {
        for (size_t index = 0; index < reading->counts[kind]; index++)
            free(reading->sources[kind][index].name);
        free(reading->sources[kind]);
    }
    basis_drop(reading->basis);
    pod_list_release(&reading->pods);
    free(reading);
}

void reading_release(struct reading **variable)
{
    reading_drop(TAKE(*variable));
}

void reading_pack(struct reading *reading, const struct reading *earlier)
{
    if (!reading || reading->bytes > 0)
        return;
    basis_pack(reading->basis, earlier ? earlier->basis : NULL);
    reading->bytes = reading->basis->bytes;
    for (size_t index = 0; index < reading->pods.count; index++)
        reading->bytes += source_pod_bytes(&reading->pods.items[index]);
}

size_t reading_bytes(const struct reading *reading)
{
    return reading ? reading->bytes : 0;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct source *)left)->name, ((const struct source *)right)->name);
}

/* Of the sources that share a name, only one is kept. Returns how many are left. */
static size_t sort_sources(struct source *sources, size_t count)
{
    qsort(sources, count, sizeof *sources, compare_names);
    size_t kept = 0;
    for (size_t index = 0; index < count; index++) {
        if (kept > 0 && compare_names(&sources[kept - 1], &sources[index]) == 0)
            free(sources[--kept].name);
        sources[kept++] = sources[index];
    }
    return kept;
}

struct sources reading_sources(struct reading *reading, const struct derived_kind *kind)
{
    if (!reading)
        return (struct sources){0};
    if (!reading->sources[kind->number]) {
        struct source *sources = memory_allocate_array(reading->pods.count + 1, sizeof *sources);
        reading->sources[kind->number] = sources;
        reading->counts[kind->number] =
            sort_sources(sources, kind->list(reading->basis, &reading->pods, sources));
    }
    return (struct sources){reading->sources[kind->number], reading->counts[kind->number]};
}

size_t sources_seek(struct sources sources, const char *name)
{
    size_t low = 0;
    for (size_t high = sources.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(sources.items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
