/* What users' writes mean for jobs and for the scheduler's configuration. */
#pragma once

#include "manager/dispatch/state.h"

struct write_hook writes_hook(struct dispatch *dispatch);

/* Takes in every stored object that is configuration. */
int writes_load_configuration(struct dispatch *dispatch, struct error *error);
