/* The placement in a mirror's stamp. Private to this folder. */
#pragma once

#include "common/model/placement.h"

/* Writes enough of it to charge the attempt again. */
void stamp_placement(json_t *mirror, const struct placement *placement);
/* It is empty if the stamp is missing or damaged. The caller releases it. */
struct placement stamp_read_placement(const json_t *mirror);
