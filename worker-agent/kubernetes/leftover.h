/* Deletes what keeps a finished mirror's pods running, in place of an operator whose own cleanup
 * was postponed (see adapter_postpone_cleanup()). The caller makes the requests. */
#pragma once

#include "adapters/adapter.h"
#include "common/kube/kube_client.h"

/* Start from zero. */
struct leftover {
    json_t *place; /* from adapter_leftover(); NULL while there is nothing to delete */
    char *uid;     /* once a read has shown that the mirror owns it */
    bool is_settled;
    bool is_forbidden; /* so only deleting the mirror itself ends the pods */
};

void leftover_read(struct leftover *leftover, const struct adapter *adapter, const json_t *mirror);
void leftover_release(struct leftover *leftover);

bool leftover_remains(const struct leftover *leftover);
/* Appends its address, which is to be read, or deleted once it has a `uid`. */
void leftover_path(const struct leftover *leftover, const char *namespace, struct buffer *path);
/* Takes the answer to either request. False if it should be made again later. */
bool leftover_answered(struct leftover *leftover, const char *mirror_uid,
                       const struct kube_reply *reply, const struct error *failure);
