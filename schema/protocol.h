/* Constants of the agent protocol, which agent-protocol.md defines. */
#pragma once

#define PROTOCOL_PREFIX "/agent/v1/"

/* Each side speaks at least this often, and gives a silent peer up after the longer time. */
#define PROTOCOL_HEARTBEAT_MS 5000
#define PROTOCOL_SILENCE_MS 20000

/* An agent splits its reports so that none has more nodes, or more attempts, than this. */
#define PROTOCOL_BATCH_ITEMS 500
#define PROTOCOL_LOG_CHUNK_BYTES (256 * 1024)
