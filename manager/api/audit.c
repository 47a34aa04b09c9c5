/* Reading the record of who changed what. */
#include "common/base/clock.h"
#include "manager/api/handlers.h"
#include "manager/store/audit_table.h"

enum {
    PAGE_LIMIT = 1000
};

int audit_list(const struct call *call, struct error *error)
{
    const struct http_request *request = call->request;
    struct audit_query query = {.match = {.user = http_query(request, "user"),
                                          .resource = http_query(request, "resource"),
                                          .namespace = http_query(request, "namespace"),
                                          .name = http_query(request, "name")}};
    int64_t seconds = CLOCK_NEVER;
    if (call_query_count(call, "limit", &query.limit, error) < 0 ||
        call_query_count(call, "continue", &query.cursor, error) < 0 ||
        call_query_count(call, "sinceSeconds", &seconds, error) < 0)
        return -1;
    if (query.limit == 0 || query.limit > PAGE_LIMIT)
        query.limit = PAGE_LIMIT;
    if (seconds < clock_now() / CLOCK_SECOND)
        query.since = clock_now() - seconds * CLOCK_SECOND;
    json_t *records = audit_table_read(call->api->store, &query, error);
    if (!records)
        return -1;
    json_auto_t *page = json_pack("{s{} so}", "metadata", "items", records);
    if (query.cursor)
        tree_set(page, json_sprintf("%lld", (long long)query.cursor), "metadata", "continue");
    call_reply(call, 200, page);
    return 0;
}
