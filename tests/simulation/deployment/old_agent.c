#include "tests/simulation/deployment/old_agent.h"

#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/deployment/plan.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/network.h"

static bool is_old[PLAN_CLUSTERS];

static void strip(json_t *value)
{
    static const char *const members[] = {"resizes",       "watchesStalls",  "abandonsPods",
                                          "noMorePods",    "generation",     "stalled",
                                          "deviceProblem", "infrastructure", "maxGraceSeconds",
                                          "stallTimeout",  "epoch",          "silence"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        json_object_del(value, members[index]);
    TREE_EACH_MEMBER (key, member, value)
        strip(member);
    TREE_EACH_ITEM (item, value)
        strip(item);
}

static const char *translate(struct http_request *request, const char *path_end, const char *text)
{
    int cluster = worker_of_agent(network_client_of(request));
    if (cluster < 0 || !is_old[cluster] || !text_ends_with(http_path(request), path_end))
        return text;
    json_auto_t *message = tree_parse_stored(text, strlen(text));
    if (text_equal(tree_string(message, "type"), "resize"))
        return NULL;
    strip(message);
    SCOPED_FREE char *older = tree_dump(message);
    return world_format("%s\n", older);
}

static const char *translate_report(struct http_request *request, enum network_message message,
                                    int code, const char *text)
{
    (void)code;
    if (message != NETWORK_REQUEST)
        return text;
    return translate(request, "/sessions", translate(request, "/reports", text));
}

static const char *translate_order(struct http_request *request, enum network_message message,
                                   int code, const char *text)
{
    (void)code;
    if (message == NETWORK_REQUEST)
        return text;
    return translate(request, message == NETWORK_LINE ? "/orders" : "/sessions", text);
}

void old_agent_begin(void)
{
    memset(is_old, 0, sizeof is_old);
    network_add_tap(translate_report);
}

void old_agent_finish_listening(void)
{
    network_add_tap(translate_order);
}

void old_agent_install(int cluster)
{
    account_note("the agent of %s is of the last release", plan_clusters[cluster].name);
    account_count("older agents");
    is_old[cluster] = true;
    worker_crash_agent(cluster, 1);
}

bool old_agent_serves(int cluster)
{
    return is_old[cluster];
}
