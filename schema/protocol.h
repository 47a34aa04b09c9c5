/* Constants of the agent protocol, which agent-protocol.md defines. */
#pragma once

#define PROTOCOL_PREFIX "/agent/v1/"

/* Each side speaks at least this often, and gives a silent peer up after the longer time. */
#define PROTOCOL_HEARTBEAT_MS 5000
#define PROTOCOL_SILENCE_MS 20000
/* The same for the order stream of a manager that has replicas to take its place. */
#define PROTOCOL_QUICK_HEARTBEAT_MS 1000
#define PROTOCOL_QUICK_SILENCE_MS 6000

/* An agent splits its reports so that none has more nodes, or more attempts, than this. */
#define PROTOCOL_BATCH_ITEMS 500
/* It adds no more to a report of this size, and leaves out the pods of an attempt that would be
 * larger than the second, so that every request stays under the manager's limit of 3 MiB. */
#define PROTOCOL_BATCH_BYTES (1024 * 1024)
#define PROTOCOL_ITEM_BYTES (1920 * 1024)
/* No report has more briefs than this. */
#define PROTOCOL_BRIEF_ITEMS 2000

/* All the copies in one run order; and the names of one kind in a cluster's `objects`. */
#define PROTOCOL_COPIES_BYTES (8 * 1024 * 1024)
#define PROTOCOL_NAMES_BYTES (240 * 1024)

#define PROTOCOL_LOG_CHUNK_BYTES (256 * 1024)

/* The `tails` of one attempt: how many, and their bytes in all before they are encoded. */
#define PROTOCOL_TAILS 1024
#define PROTOCOL_TAILS_BYTES (1024 * 1024)
