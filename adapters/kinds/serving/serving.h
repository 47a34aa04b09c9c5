/* Deployment and Knative Service, which serve until they are deleted. */
#pragma once

#include "adapters/kind.h"

extern const struct adapter deployment_adapter, knative_service_adapter;
