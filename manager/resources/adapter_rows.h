/* The rows for the kinds that adapters/ defines. Private to this folder. Rows are never freed. */
#pragma once

#include "adapters/auxiliary.h"
#include "manager/resources/resource.h"

/* The same adapter always gives the same row. */
const struct resource *adapter_rows_for_job(const struct adapter *adapter);
const struct resource *adapter_rows_make_auxiliary(const struct auxiliary_kind *kind);
