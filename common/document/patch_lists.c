#include "common/document/patch_lists.h"

#include "common/base/text.h"

static const struct patch_list lists[] = {
    {"metadata", "finalizers", NULL, NULL, NULL},
    {"metadata", "ownerReferences", "uid", NULL, NULL},
    {"spec", "containers", "name", NULL, NULL},
    {"spec", "initContainers", "name", NULL, NULL},
    {"spec", "ephemeralContainers", "name", NULL, NULL},
    {"spec", "volumes", "name", NULL, NULL},
    {"spec", "imagePullSecrets", "name", NULL, NULL},
    {"spec", "schedulingGates", "name", NULL, NULL},
    {"spec", "resourceClaims", "name", NULL, NULL},
    {"spec", "hostAliases", "ip", NULL, NULL},
    {"spec", "topologySpreadConstraints", "topologyKey", "whenUnsatisfiable", NULL},
    {"containers", "env", "name", NULL, NULL},
    {"containers", "ports", "containerPort", "protocol", "TCP"},
    {"containers", "volumeMounts", "mountPath", NULL, NULL},
    {"containers", "volumeDevices", "devicePath", NULL, NULL},
};

const struct patch_list *patch_list_find(const char *parent, const char *field)
{
    if (text_equal(parent, "initContainers") || text_equal(parent, "ephemeralContainers"))
        parent = "containers";
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (text_equal(lists[i].field, field) && text_equal(lists[i].parent, parent))
            return &lists[i];
    return NULL;
}
