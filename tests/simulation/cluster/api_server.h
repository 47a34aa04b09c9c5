/* A model kube-apiserver on the simulated network. It serves the built-in kinds that Ferry reads,
 * PyTorchJobs, JobSets, and the kinds of any CRD that it is given. It lets every client do
 * everything. */
#pragma once

#include "common/base/clock.h"
#include "tests/simulation/cluster/kubelets.h"

/* Of a message to or from it. What holds a write up for longer is the server itself. */
#define API_SERVER_LONGEST_DELAY (4 * CLOCK_SECOND)

struct api_server;

struct api_server *api_server_create(const char *name);
void api_server_destroy(struct api_server *server);
struct storage *api_server_storage(struct api_server *server);
/* The path of a kubeconfig for it, in the working directory. */
const char *api_server_kubeconfig(const struct api_server *server);
/* It gets pods' logs from these. */
void api_server_set_kubelets(struct api_server *server, struct kubelets *kubelets);

/* How often, in percent, the creation of a job is lost, late or refused. */
void api_server_set_create_trouble(struct api_server *server, int percent);
/* The next such creation loses its client at once, and takes this long if it is given the time. */
void api_server_hang_next_create(struct api_server *server, int64_t duration);
void api_server_refuse_next_create(struct api_server *server);
/* The next creation that neither hangs nor is refused works, and loses its client. */
void api_server_lose_next_reply(struct api_server *server);
/* How often, in percent, any other write by a process is lost, loses its reply, fails or is late.
 */
void api_server_set_write_trouble(struct api_server *server, int percent);
/* A process's next change to an object of this name takes this long, if it is given the time. */
void api_server_delay_next_write(struct api_server *server, const char *name, int64_t duration);
/* Drops every watch. With `expire`, none can be resumed from before now. */
void api_server_break_watches(struct api_server *server, bool expire);
/* See watches_lag(). */
void api_server_lag_watches(struct api_server *server, const char *plural, int64_t duration);
void api_server_go_down(struct api_server *server, int64_t duration);
