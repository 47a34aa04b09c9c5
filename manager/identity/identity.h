/* What makes several processes one manager: the CA, the webhook's secret, the replicas' shared
 * secret, the key that seals Secrets, and the admin's token. They live in a Secret on the attached
 * cluster, and each replica has a copy in its data folder. It lasts as long as the process. */
#pragma once

#include "common/kube/kube_client.h"

#define IDENTITY_SECRET "ferry-manager-identity"

struct identity;

struct identity_options {
    const char *data_folder;    /* copied, as is the namespace */
    struct kube_client *client; /* must outlive it; NULL for a solo manager, which uses no Secret */
    const char *namespace;
    bool has_peers; /* it was given --replica-url */
};

/* Copies the Secret into the folder, or publishes the folder's keys if there is no Secret. Keys
 * that neither has are made. From then on it puts the Secret back if that is deleted.
 *
 * It runs the loop. Call it with the folder locked and known to belong to this cluster, and before
 * serving_prepare() and a term's store_open(). With `has_peers` and an empty folder, it waits for
 * as long as a manager of an older release may be running, or until the loop is broken. Missing
 * rights are ERROR_FORBIDDEN, and leave the folder as it was. */
struct identity *identity_establish(const struct identity_options *options, struct error *error);
/* Accepts NULL. */
void identity_destroy(struct identity *identity);

/* Each is 64 hex digits, and does not change while the process runs. The first is never the one
 * that release 8b16156 kept in its database, which submitters could see. */
const char *identity_webhook_secret(const struct identity *identity);
const char *identity_replica_secret(const struct identity *identity);

/* Takes the place of admin_write_kubeconfig(), on leaders and standbys alike. It writes the file
 * now, and again whenever the leader replaces the token. On the leader, it first replaces a token
 * that has been revoked. */
int identity_write_admin(struct identity *identity, const char *url, const char *authority,
                         struct error *error);

/* Appends a finding if something is wrong with the Secret; see common/model/checkup.h. */
void identity_check_up(const struct identity *identity, json_t *findings);
