#include <string.h>

#include "cli/commands/doctor.h"
#include "common/base/text.h"

/* libcurl has one code for every failed check of a certificate, so only its words tell which. */
static const char *advise_on_certificate(const char *message)
{
    if (strstr(message, "expired") || strstr(message, "not yet valid"))
        return "Check both machines' clocks. Replace the files given to the manager with "
               "--tls-cert "
               "and --tls-key; for a certificate of its own, restart it.";
    if (strstr(message, "subject name"))
        return "Restart the manager with `--tls-name HOST` for the host in your kubeconfig, or "
               "dial "
               "a host that its certificate names.";
    return "Your kubeconfig trusts another CA than the manager's. Get a new one: admin.kubeconfig "
           "in "
           "the manager's data folder, or one from `ferry token create`.";
}

static void report_failure(const struct client *client, const struct error *failure,
                           json_t *findings)
{
    bool is_certificate = failure->kind == ERROR_UNAUTHORIZED && strstr(failure->message, "SSL");
    json_t *finding =
        checkup_add(findings, is_certificate ? CHECKUP_CERTIFICATES : CHECKUP_CONNECTION,
                    CHECKUP_FAULT, "%s", failure->message);
    if (is_certificate)
        checkup_fix(finding, "%s", advise_on_certificate(failure->message));
    else if (client->kube && client_is_refusal(failure))
        checkup_fix(finding, "Use admin.kubeconfig in the manager's data folder, or ask an admin "
                             "for a new token from `ferry token create`.");
    else if (client->kube && failure->kind != ERROR_INVALID)
        checkup_fix(finding, "Start the manager. If it runs, check its --listen address, and any "
                             "firewall or proxy on the way.");
    else
        checkup_fix(finding, "Set FERRY_KUBECONFIG to admin.kubeconfig in the manager's data "
                             "folder, or to a file from `ferry token create`.");
}

bool doctor_check_connection(struct client *client, const struct arguments *arguments,
                             json_t *findings)
{
    struct error failure;
    if (client_open(client, arguments, &failure) < 0) {
        report_failure(client, &failure, findings);
        return false;
    }
    checkup_add(findings, CHECKUP_CONNECTION, CHECKUP_OK, "the manager at %s accepts your token",
                kube_client_config(client->kube)->server);
    return true;
}
