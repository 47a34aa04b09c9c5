#include "manager/streams/log_address.h"

#include <stdlib.h>

#include "common/base/text.h"

struct log_address log_address_of(const struct attempt_row *attempt, const char *pod,
                                  const char *container)
{
    return (struct log_address){.cluster = text_copy(attempt->cluster),
                                .attempt = {text_copy(attempt->id), text_copy(attempt->api_version),
                                            text_copy(attempt->kind), text_copy(attempt->namespace),
                                            text_copy(attempt->name)},
                                .pod = text_copy(pod),
                                .container = text_copy(container)};
}

void log_address_release(struct log_address *address)
{
    const struct order_subject *attempt = &address->attempt;
    const char *const texts[] = {address->cluster,   address->pod,         address->container,
                                 attempt->id,        attempt->api_version, attempt->kind,
                                 attempt->namespace, attempt->name};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        free((char *)texts[index]);
    *address = (struct log_address){0};
}
