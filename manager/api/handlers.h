/* The routes that api.c chooses among. Each is a call_handler. */
#pragma once

#include "manager/api/call.h"

/* discovery.c: /version, /openapi, and the lists of groups and resources. */
call_handler discovery_serve;

/* reviews.c: `kubectl auth can-i` and `kubectl auth whoami`. */
#define REVIEW_ACCESS_GROUP "authorization.k8s.io"
#define REVIEW_ACCESS_PLURAL "selfsubjectaccessreviews"
#define REVIEW_SELF_GROUP "authentication.k8s.io"
#define REVIEW_SELF_PLURAL "selfsubjectreviews"
call_handler review_access;
call_handler review_self;

/* read.c and watch.c */
call_handler read_object;
call_handler read_list;
call_handler watch_start;

/* write.c and delete.c */
call_handler write_create;
call_handler write_replace;
call_handler write_patch;
call_handler delete_object;
call_handler delete_collection;

/* subresources.c: what Ferry adds to jobs and to WorkerClusters. */
#define WORKER_CLUSTER_KEY "workerclusters.ferry.dev"
call_handler subresource_details;
call_handler subresource_log;
call_handler subresource_token;

/* orphans.c */
call_handler orphans_read;
call_handler orphans_remove;
