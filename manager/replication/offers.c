#include "manager/replication/offers.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "manager/replication/errands.h"
#include "manager/replication/frames.h"
#include "manager/replication/supply.h"

struct offers {
    struct supply_source source;
    struct supply *supply; /* one at a time, since only one replica has the Lease */
};

struct offers *offers_create(const char *folder, struct errands *errands,
                             const struct follower *follower)
{
    struct offers *offers = memory_allocate(sizeof *offers);
    offers->source = (struct supply_source){.folder = folder,
                                            .errands = errands,
                                            .ancestry = follower_ancestry(follower),
                                            .clock = follower_clock(follower)};
    return offers;
}

void offers_destroy(struct offers *offers)
{
    if (!offers)
        return;
    supply_destroy(offers->supply);
    errands_finish(offers->source.errands);
    free(offers);
}

void offers_describe(const struct offers *offers, struct http_request *request, const json_t *body)
{
    const struct ancestry *ancestry = offers->source.ancestry;
    bool descends = ancestry_passes_through(ancestry, tree_string(body, "term"),
                                            tree_integer(body, -1, "commit"));
    json_auto_t *offer = json_pack(
        "{sI sI sI sb}", "epoch", (json_int_t)ancestry_last_term(ancestry).epoch, "commit",
        (json_int_t)ancestry->commit, "format", (json_int_t)ancestry->format, "descends", descends);
    http_reply_json(request, 200, offer);
}

static void note_ended(void *context, const struct error *failure)
{
    ((struct offers *)context)->supply = NULL;
    if (failure)
        log_warning("cannot give the next leader this replica's copy: %s", failure->message);
}

void offers_send_snapshot(struct offers *offers, struct http_request *request)
{
    supply_destroy(offers->supply);
    offers->supply = supply_start(&offers->source, request, SUPPLY_NO_COMMIT, note_ended, offers);
    supply_advance(offers->supply);
}
