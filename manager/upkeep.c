#include "manager/upkeep.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/certificate.h"
#include "common/model/checkup.h"
#include "manager/auth/admin.h"
#include "manager/store/audit_table.h"
#include "manager/store/job_usage_table.h"
#include "manager/store/usage_table.h"

#define CERTIFICATE_INTERVAL (2 * CLOCK_SECOND)
#define PRUNE_INTERVAL CLOCK_MINUTE
#define PRUNE_PAUSE (CLOCK_SECOND / 20) /* between the batches of a backlog */

struct upkeep {
    struct upkeep_parts parts;
    char *data_folder;
    struct serving serving;
    char *announced_authority;
    char *complaint; /* the last one logged, so that it is not repeated */
    struct timer *certificate_timer;
    struct timer *prune_timer;
};

int upkeep_write_admin(void *context, struct error *error)
{
    const struct upkeep *upkeep = context;
    return admin_write_kubeconfig(upkeep->parts.store, upkeep->data_folder, upkeep->parts.url,
                                  upkeep->serving.authority, error);
}

static int refresh_certificate(struct upkeep *upkeep, struct error *error)
{
    struct serving *serving = &upkeep->serving;
    int changed = serving_refresh(serving, error);
    if (changed < 0)
        return -1;
    if (changed) {
        if (http_server_reload(upkeep->parts.server, serving->certificate_file, serving->key_file,
                               error) < 0)
            return -1;
        serving_mark_loaded(serving);
        log_info("now serving the new certificate in %s", serving->certificate_file);
    }
    if (text_equal(upkeep->announced_authority, serving->authority))
        return 0;
    if (upkeep->parts.attach)
        attach_set_authority(upkeep->parts.attach, serving->authority);
    if (upkeep_write_admin(upkeep, error) < 0)
        return -1;
    text_replace(&upkeep->announced_authority, serving->authority);
    return 0;
}

static void check_certificate(void *context)
{
    struct upkeep *upkeep = context;
    struct error error;
    bool failed = refresh_certificate(upkeep, &error) < 0;
    if (failed && !text_equal(upkeep->complaint, error.message))
        log_warning("keeping the present certificate: %s", error.message);
    text_replace(&upkeep->complaint, failed ? error.message : NULL);
    timer_start(upkeep->certificate_timer, CERTIFICATE_INTERVAL);
}

void upkeep_check_up(void *context, json_t *findings)
{
    const struct upkeep *upkeep = context;
    const struct serving *serving = &upkeep->serving;
    bool is_own = serving->folder != NULL;
    int64_t soon = clock_now() + CHECKUP_NOTICE;
    size_t before = json_array_size(findings);
    if (upkeep->complaint)
        checkup_fix(
            checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_FAULT,
                        "the manager cannot %s its certificate, and may not start again: %s",
                        is_own ? "renew" : "reload", upkeep->complaint),
            "Repair those files. It serves the present certificate meanwhile.");
    if (!is_own && serving->expires_at < soon)
        checkup_fix(checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_WARNING,
                                "the manager's certificate expires at %s",
                                clock_format(serving->expires_at).text),
                    "Replace %s and its key. The manager needs no restart.",
                    serving->certificate_file);
    int64_t authority_expiry =
        serving->authority ? certificate_expiry(serving->authority) : CLOCK_NEVER;
    if (authority_expiry < soon)
        checkup_fix(checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_WARNING,
                                "the CA that kubeconfigs trust expires at %s",
                                clock_format(authority_expiry).text),
                    "Move to a new CA, and give every agent and user a new kubeconfig.");
    if (json_array_size(findings) == before)
        checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_OK, "the manager's certificate %s%s",
                    is_own ? "is valid, and renews itself" : "is valid until ",
                    is_own ? "" : clock_format(serving->expires_at).text);
}

static void prune_records(void *context)
{
    struct upkeep *upkeep = context;
    int64_t keep = upkeep->parts.keep_audit;
    struct error error;
    int pruned = audit_table_prune(upkeep->parts.store, clock_date_before(keep), &error);
    if (pruned == 0 && upkeep->parts.keep_usage)
        pruned = usage_table_prune(upkeep->parts.store, clock_date_before(upkeep->parts.keep_usage),
                                   &error);
    if (pruned == 0 && upkeep->parts.keep_usage)
        pruned = job_usage_table_prune(upkeep->parts.store,
                                       clock_steady() - upkeep->parts.keep_usage, &error);
    if (pruned < 0)
        log_warning("cannot delete old records: %s", error.message);
    int64_t pause = keep < CLOCK_SECOND     ? CLOCK_SECOND
                    : keep < PRUNE_INTERVAL ? keep
                                            : PRUNE_INTERVAL;
    timer_start(upkeep->prune_timer, pruned > 0 ? PRUNE_PAUSE : pause);
}

struct upkeep *upkeep_start(const struct upkeep_parts *parts, struct serving *serving)
{
    struct upkeep *upkeep = memory_allocate(sizeof *upkeep);
    *upkeep =
        (struct upkeep){.parts = *parts,
                        .data_folder = text_copy(parts->data_folder),
                        .serving = *serving,
                        .announced_authority = text_copy(serving->authority),
                        .certificate_timer = timer_new(parts->loop, check_certificate, upkeep),
                        .prune_timer = timer_new(parts->loop, prune_records, upkeep)};
    *serving = (struct serving){0};
    timer_start(upkeep->certificate_timer, CERTIFICATE_INTERVAL);
    timer_start(upkeep->prune_timer, CLOCK_SECOND);
    return upkeep;
}

void upkeep_stop(struct upkeep *upkeep)
{
    if (!upkeep)
        return;
    timer_destroy(upkeep->certificate_timer);
    timer_destroy(upkeep->prune_timer);
    serving_release(&upkeep->serving);
    free(upkeep->data_folder);
    free(upkeep->announced_authority);
    free(upkeep->complaint);
    free(upkeep);
}
