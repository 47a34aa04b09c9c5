#include "manager/election/lease.h"

#include <string.h>

#include "common/base/text.h"

#define EPOCH "ferry.dev/epoch"
#define NAME "ferry.dev/replica-name"
#define URL "ferry.dev/replica-url"
#define SEAT "ferry.dev/seat"
#define STANDBYS "ferry.dev/standbys"
#define CAUGHT_UP "ferry.dev/caught-up"
#define END "ferry.dev/data-end"

static const char *annotation(const json_t *lease, const char *key)
{
    return tree_string(lease, "metadata", "annotations", key);
}

/* An empty value removes it. */
static void annotate(json_t *lease, const char *key, const char *value)
{
    tree_set_string(lease, text_is_empty(value) ? NULL : value, "metadata", "annotations", key);
}

/* A negative number removes it. */
static void annotate_number(json_t *lease, const char *key, int64_t number)
{
    SCOPED_FREE char *text = number < 0 ? NULL : text_format("%lld", (long long)number);
    annotate(lease, key, text);
}

static int64_t read_epoch(const json_t *lease)
{
    int64_t epoch = 0;
    bool is_number = text_to_integer(annotation(lease, EPOCH), &epoch);
    return is_number && epoch > 0 && epoch <= ELECTION_HIGHEST_EPOCH ? epoch : 0;
}

struct rules_lease lease_read(const json_t *lease, const struct lease_holder *self)
{
    if (!lease)
        return (struct rules_lease){0};
    const char *holder = tree_string(lease, "spec", "holderIdentity");
    int64_t duration = tree_integer(lease, 0, "spec", "leaseDurationSeconds") * CLOCK_SECOND;
    struct rules_lease read = {.exists = true,
                               .epoch = read_epoch(lease),
                               .duration = duration > RULES_DURATION ? duration : RULES_DURATION,
                               .is_mine = text_equal(holder, self->identity),
                               .is_my_seat = text_equal(annotation(lease, SEAT), self->seat),
                               .is_caught_up = text_equal(annotation(lease, CAUGHT_UP), "true"),
                               .is_vacant = !*holder};
    read.has_end = text_to_integer(annotation(lease, END), &read.end);
    text_to_integer(tree_string(lease, "metadata", "resourceVersion"), &read.version);
    return read;
}

struct election_leader lease_last_holder(const json_t *lease)
{
    const char *url = annotation(lease, URL);
    return (struct election_leader){read_epoch(lease), annotation(lease, NAME), *url ? url : NULL};
}

json_t *lease_standbys(const json_t *lease)
{
    json_t *urls = json_array();
    for (const char *next = annotation(lease, STANDBYS); *(next += strspn(next, " "));) {
        SCOPED_FREE char *url = text_copy_part(next, strcspn(next, " "));
        json_array_append_new(urls, tree_new_string(url));
        next += strlen(url);
    }
    return urls;
}

/* A Lease's dates must have six decimals. */
static void set_date(json_t *lease, const char *field)
{
    int64_t now = clock_now();
    tree_set(lease, json_sprintf("%.19s.%03d000Z", clock_format(now).text, (int)(now % 1000)),
             "spec", field);
}

static void list_standbys(json_t *lease, const json_t *standbys)
{
    SCOPED(buffer_release) struct buffer urls = {0};
    TREE_EACH_ITEM (url, standbys) {
        buffer_append_text(&urls, urls.length ? " " : "");
        buffer_append_text(&urls, tree_as_string(url));
    }
    annotate(lease, STANDBYS, buffer_text(&urls));
}

json_t *lease_write(const json_t *present, enum rules_request request,
                    const struct lease_holder *self, const struct lease_terms *terms)
{
    /* The copy keeps the UID as well as the resourceVersion. Without that, the API server would
     * take an update of a Lease that has been deleted for a creation. */
    json_t *lease = present ? json_deep_copy(present)
                            : json_pack("{s{ss}}", "metadata", "name", ELECTION_LEASE);
    tree_set_string(lease, "coordination.k8s.io/v1", "apiVersion");
    tree_set_string(lease, "Lease", "kind");
    bool is_release = request == RULES_RELEASE;
    tree_set_string(lease, is_release ? NULL : self->identity, "spec", "holderIdentity");
    tree_set(lease, json_integer((terms->duration + CLOCK_SECOND - 1) / CLOCK_SECOND), "spec",
             "leaseDurationSeconds");
    set_date(lease, "renewTime");
    if (request == RULES_ACQUIRE || !present) {
        set_date(lease, "acquireTime");
        tree_set(lease, json_integer(tree_integer(present, -1, "spec", "leaseTransitions") + 1),
                 "spec", "leaseTransitions");
    }
    annotate_number(lease, EPOCH, terms->epoch);
    annotate(lease, NAME, self->name);
    annotate(lease, URL, self->url);
    annotate(lease, SEAT, self->seat);
    annotate(lease, CAUGHT_UP, terms->is_caught_up ? "true" : NULL);
    annotate_number(lease, END, is_release ? terms->end : -1);
    list_standbys(lease, terms->standbys);
    return lease;
}
