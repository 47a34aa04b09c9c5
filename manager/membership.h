/* What an attached manager settles before it serves, and keeps in every role: its cluster, its
 * folder, its name among the replicas, and the keys that they share. */
#pragma once

#include "manager/attach/attachment.h"
#include "manager/identity/identity.h"
#include "manager/manager.h"
#include "manager/replication/replication.h"

/* Only membership.c changes it. */
struct membership {
    char *name;
    char *url;  /* NULL unless it has peers */
    char *host; /* of that URL */
    char *namespace;
    /* Why it may not use the Lease and the Secrets, and so is solo; or NULL. */
    char *refusal;

    struct attachment *attachment;
    struct replication *replication;
    struct identity *identity;
};

/* Runs the loop. It refuses the wrong cluster, and one where Kueue or another Ferry is live. */
struct membership *membership_open(struct event_base *loop, const struct manager_options *options,
                                   struct error *error);
/* Accepts NULL. */
void membership_close(struct membership *membership);

struct kube_client *membership_client(const struct membership *membership);
/* NULL for a solo manager. */
const char *membership_lease_namespace(const struct membership *membership);
