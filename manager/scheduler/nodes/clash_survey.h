/* Counts of the nodes that a pod set cannot share with the pods that are on them. */
#pragma once

#include "common/model/separation.h"
#include "manager/scheduler/nodes/packing.h"

/* Of the ready nodes that suit the set. */
struct clash_survey {
    size_t ports_taken;
    const struct host_port *port; /* the first that was found taken, or NULL */
    bool other_ports;             /* on some of those nodes it is another */
    size_t repelling;
};

/* For a set that has a separation. */
struct clash_survey clash_survey_take(const struct capacity *cluster,
                                      const struct packing_request *request, size_t pod_set,
                                      int64_t *work);
