/* The routes that api.c chooses among. Each is a call_handler. */
#pragma once

#include "manager/api/call.h"
#include "manager/auth/access.h"

#define FERRY_GROUP "ferry.dev"

/* discovery.c: /version, /openapi, and the lists of groups and resources. */
call_handler discovery_serve;

/* reviews.c: `kubectl auth can-i` and `kubectl auth whoami`. */
call_handler review_access;
call_handler review_rules;
call_handler review_self;
/* What the `spec` of an access review asks about. The strings are borrowed from it. */
struct access review_read_access(const json_t *spec);

/* tokens.c */
#define TOKENS_PLURAL "tokens"
call_handler token_create;
call_handler token_create_for_cluster;
call_handler token_list;
call_handler token_revoke;

/* audit.c */
#define AUDIT_PLURAL "auditrecords"
call_handler audit_list;

/* metrics.c and usage.c */
call_handler metrics_serve;
call_handler usage_serve;

/* checkup.c: the manager's part of "ferry doctor". */
call_handler checkup_read;

/* replicas.c */
call_handler replicas_read;

/* job_summaries.c and holdups.c */
call_handler job_summaries_list;
call_handler holdups_list;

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

/* logs.c */
#define POD_KEY "pods"
call_handler logs_of_job;
call_handler logs_of_pod;
/* Frees api->log_shares. Logs that are being read may end later. */
void logs_destroy_shares(struct map *shares);

/* node_list.c and node_rulings.c */
call_handler node_list_serve;
call_handler node_rulings_change_standing;
call_handler node_rulings_forget;

/* node_counts.c: the nodes' part of the metrics and of the checkup. */
void node_counts_write_metrics(struct buffer *out, const struct core *core);
void node_counts_check_up(const struct core *core, json_t *findings);

/* orphans.c */
call_handler orphans_read;
call_handler orphans_remove;
