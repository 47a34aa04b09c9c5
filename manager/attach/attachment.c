#include "manager/attach/attachment.h"

#include <stdlib.h>

#include "manager/attach/tie.h"

static struct upstream *open_upstream(struct event_base *loop,
                                      const struct attachment_options *options, const char *folder,
                                      bool may_rebuild, struct error *error)
{
    struct kube_client *client =
        setup_connect(loop, options->kubeconfig, options->allow_insecure, error);
    if (!client)
        return NULL;
    const char *server = kube_client_config(client)->server;
    SCOPED(upstream_facts_release) struct upstream_facts facts = {0};
    if (setup_identify(client, &facts, error) == 0 &&
        tie_check_folder(loop, folder, facts.identity, server, may_rebuild, error) == 0 &&
        setup_install(client, &facts, error) == 0)
        return upstream_create(client, &facts);
    kube_client_destroy(client);
    return NULL;
}

struct attachment *attachment_open(struct event_base *loop,
                                   const struct attachment_options *options, const char *folder,
                                   bool may_rebuild, struct error *error)
{
    struct attachment *attachment = memory_allocate(sizeof *attachment);
    attachment->registration =
        registration_create(options->webhook_url, options->webhook_service, error);
    if (attachment->registration)
        attachment->upstream = open_upstream(loop, options, folder, may_rebuild, error);
    if (attachment->upstream)
        return attachment;
    attachment_close(attachment);
    return NULL;
}

void attachment_close(struct attachment *attachment)
{
    if (!attachment)
        return;
    registration_destroy(attachment->registration);
    upstream_destroy(attachment->upstream);
    free(attachment);
}
