/* Finds out whether a manager may keep the Lease, without changing it. */
#include "common/base/text.h"
#include "manager/election/election.h"

/* The API server decides on rights before it looks at the object, so any other refusal will do. */
static int try_request(struct kube_client *client, const char *method, const char *namespace,
                       const char *name, struct error *error)
{
    bool writes = !text_equal(method, "GET");
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "coordination.k8s.io/v1", "leases", namespace, name);
    kube_path_query(&path, "dryRun", writes ? "All" : NULL);
    json_auto_t *lease = json_pack("{ss ss s{ss}}", "apiVersion", "coordination.k8s.io/v1", "kind",
                                   "Lease", "metadata", "name", ELECTION_LEASE);
    if (name)
        tree_set_string(lease, "1", "metadata", "resourceVersion");
    struct kube_request request = {method, buffer_text(&path), .body = writes ? lease : NULL};
    SCOPED(kube_reply_release) struct kube_reply reply = {0};
    int result = kube_client_wait(client, &request, &reply, error);
    if (result == KUBE_INTERRUPTED)
        return error_set(error, ERROR_UNAVAILABLE, "interrupted");
    return result == 0 || reply.code == 409 || (name && reply.code == 404) ? 0 : -1;
}

int election_check_rights(struct kube_client *client, const char *namespace, struct error *error)
{
    if (try_request(client, "GET", namespace, ELECTION_LEASE, error) < 0 ||
        try_request(client, "POST", namespace, NULL, error) < 0 ||
        try_request(client, "PUT", namespace, ELECTION_LEASE, error) < 0)
        return error_wrap(error, "the Lease %s/" ELECTION_LEASE, namespace);
    return 0;
}
