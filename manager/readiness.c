#include "manager/readiness.h"

void readiness_note_leading(struct readiness *readiness, int64_t now)
{
    *readiness = (struct readiness){.has_been_ready = true, .served_at = now};
}

void readiness_note_leader(struct readiness *readiness, bool is_leader_ready, bool has_copy,
                           int64_t now)
{
    if (!readiness->has_been_ready && !is_leader_ready)
        return;
    if (!readiness->has_been_ready && !readiness->awaits_copy)
        *readiness = (struct readiness){.awaits_copy = true, .awaits_copy_since = now};
    if (readiness->has_been_ready || has_copy ||
        now - readiness->awaits_copy_since >= READINESS_COPY_PATIENCE)
        readiness_note_leading(readiness, now);
}

bool readiness_holds(const struct readiness *readiness, int64_t now)
{
    return readiness->has_been_ready && now - readiness->served_at < READINESS_GRACE;
}
