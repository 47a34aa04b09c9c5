#include "manager/replication/batch.h"

#include "manager/replication/frames.h"

static int save_clock(struct batch *batch, struct error *error)
{
    if (!batch->clock.is_known || heard_clock_is_near(&batch->clock, &batch->saved_clock))
        return 0;
    if (heard_clock_save(&batch->clock, batch->folder, error) < 0)
        return -1;
    batch->saved_clock = batch->clock;
    return 0;
}

/* The saved clock is never that of another history than the copy's. */
static int install(struct batch *batch, struct error *error)
{
    heard_clock_erase(batch->folder);
    batch->saved_clock.is_known = false;
    if (copy_install(batch->copy, batch->date, &batch->set_aside, error) < 0)
        return -1;
    batch->has_installed = true;
    return save_clock(batch, error);
}

/* The clock goes first, so that it is never behind an instant in the copy. */
static int apply_commit(struct batch *batch, struct unpacking body, struct error *error)
{
    int64_t format = copy_state(batch->copy)->ancestry.format;
    if (format != batch->format)
        return error_set(error, ERROR_CONFLICT, "the copy has format %lld, and the leader %lld",
                         (long long)format, (long long)batch->format);
    unpacking_number(&body, 8);
    if (save_clock(batch, error) < 0)
        return -1;
    return copy_apply(batch->copy, body.bytes, body.length, error);
}

static int apply_frames(struct batch *batch, struct error *error)
{
    struct unpacking rest = {.bytes = batch->frames.bytes, .length = batch->frames.length};
    int result = 0;
    for (struct frame frame; result == 0 && frame_take(&rest, &frame);) {
        if (frame.type == FRAME_SNAPSHOT)
            result = copy_receive(batch->copy, frame.body.bytes, frame.body.length, error);
        else if (frame.type == FRAME_SNAPSHOT_END)
            result = install(batch, error);
        else if (frame.type == FRAME_COMMIT)
            result = apply_commit(batch, frame.body, error);
    }
    return result < 0 ? -1 : copy_commit(batch->copy, error);
}

void batch_apply(struct batch *batch)
{
    batch->has_installed = false;
    batch->has_failed = apply_frames(batch, &batch->failure) < 0;
    if (batch->has_failed || batch->is_last)
        copy_discard(batch->copy);
    buffer_release(&batch->frames);
}
