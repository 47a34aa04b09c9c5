#include "manager/membership.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "manager/attach/survey.h"
#include "manager/election/election.h"
#include "manager/election/seat.h"
#include "manager/workings.h"

#define SERVICE_ACCOUNT "system:serviceaccount:"
#define DEFAULT_NAMESPACE "kube-system"
#define HTTPS "https://"

static bool is_bare_address(const struct evhttp_uri *parts)
{
    const char *path = evhttp_uri_get_path(parts);
    return !text_is_empty(evhttp_uri_get_host(parts)) && evhttp_uri_get_port(parts) != 0 &&
           (text_is_empty(path) || text_equal(path, "/")) && !evhttp_uri_get_query(parts) &&
           !evhttp_uri_get_fragment(parts) && !evhttp_uri_get_userinfo(parts);
}

static int read_url(struct membership *membership, const char *url, struct error *error)
{
    struct evhttp_uri *parts = text_starts_with(url, HTTPS) ? evhttp_uri_parse(url) : NULL;
    if (parts && is_bare_address(parts)) {
        const char *host = evhttp_uri_get_host(parts);
        membership->host =
            *host == '[' ? text_copy_part(host + 1, strlen(host) - 2) : text_copy(host);
    }
    if (parts)
        evhttp_uri_free(parts);
    if (!membership->host)
        return error_set(error, ERROR_INVALID,
                         "--replica-url: \"%s\" is not of the form https://HOST[:PORT]", url);
    if (text_equal(membership->host, "0.0.0.0") || text_equal(membership->host, "::"))
        return error_set(error, ERROR_INVALID,
                         "--replica-url: %s is no address that the other replicas could dial",
                         membership->host);
    membership->url = text_copy_part(url, strlen(url) - text_ends_with(url, "/"));
    membership->name = text_copy(membership->url + strlen(HTTPS));
    return 0;
}

static int read_options(struct membership *membership, const struct manager_options *options,
                        struct error *error)
{
    const char *fault =
        options->replica_namespace ? name_fault(NAME_DNS_LABEL, options->replica_namespace) : NULL;
    if (fault)
        return error_set(error, ERROR_INVALID, "--replica-namespace: \"%s\" %s",
                         options->replica_namespace, fault);
    if (options->replica_url)
        return read_url(membership, options->replica_url, error);
    membership->name = seat_host_name();
    /* A standby may have no copy yet, but a manager that is alone always has its database. */
    return workings_check_folder(options->data_folder, error);
}

static char *default_namespace(const char *user)
{
    if (!text_starts_with(user, SERVICE_ACCOUNT))
        return text_copy(DEFAULT_NAMESPACE);
    const char *namespace = user + strlen(SERVICE_ACCOUNT);
    return text_copy_part(namespace, strcspn(namespace, ":"));
}

static int establish_identity(struct membership *membership, const char *folder,
                              struct error *error)
{
    if (upstream_survey_check(membership->attachment->upstream,
                              membership_lease_namespace(membership), error) < 0)
        return -1;
    membership->identity = identity_establish(
        &(struct identity_options){folder,
                                   membership->refusal ? NULL : membership_client(membership),
                                   membership->namespace, membership->url != NULL},
        error);
    return membership->identity ? 0 : -1;
}

static int join(struct membership *membership, const struct manager_options *options,
                struct error *error)
{
    const char *user = upstream_user(membership->attachment->upstream);
    membership->namespace = options->replica_namespace ? text_copy(options->replica_namespace)
                                                       : default_namespace(user);
    if (election_check_rights(membership_client(membership), membership->namespace, error) == 0 &&
        establish_identity(membership, options->data_folder, error) == 0)
        return 0;
    if (error->kind != ERROR_FORBIDDEN)
        return -1;
    if (options->replica_url || options->replica_namespace)
        return error_wrap(error, "%s needs the rights that the manager's chart gives in %s",
                          options->replica_url ? "--replica-url" : "--replica-namespace",
                          membership->namespace);
    membership->refusal = text_copy(error->message);
    if (establish_identity(membership, options->data_folder, error) < 0)
        return -1;
    log_warning("running solo, so its credentials are kept only in its folder, and it can have no "
                "replicas: %s",
                membership->refusal);
    return 0;
}

struct membership *membership_open(struct event_base *loop, const struct manager_options *options,
                                   struct error *error)
{
    struct membership *membership = memory_allocate(sizeof *membership);
    if (read_options(membership, options, error) == 0)
        membership->attachment = attachment_open(loop, &options->attach, options->data_folder,
                                                 membership->url != NULL, error);
    if (membership->attachment &&
        (membership->replication = replication_create(loop, options->data_folder, error)) &&
        join(membership, options, error) == 0)
        return membership;
    membership_close(membership);
    return NULL;
}

void membership_close(struct membership *membership)
{
    if (!membership)
        return;
    identity_destroy(membership->identity);
    replication_destroy(membership->replication);
    attachment_close(membership->attachment);
    free(membership->name);
    free(membership->url);
    free(membership->host);
    free(membership->namespace);
    free(membership->refusal);
    free(membership);
}

struct kube_client *membership_client(const struct membership *membership)
{
    return upstream_client(membership->attachment->upstream);
}

const char *membership_lease_namespace(const struct membership *membership)
{
    return membership->refusal ? NULL : membership->namespace;
}
