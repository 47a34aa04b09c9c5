#include "tests/simulation/deployment/worker.h"

#include "tests/simulation/cluster/binding.h"
#include "tests/simulation/cluster/controller.h"
#include "tests/simulation/cluster/operators/operators.h"
#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/deployment/plan.h"
#include "tests/simulation/world/disk.h"
#include "tests/simulation/world/network.h"
#include "tests/unit/support.h"
#include "worker-agent/agent.h"
#include "worker-agent/kubernetes/kubernetes.h"

static struct worker {
    struct api_server *server;
    struct machines *machines;
    struct controller *scheduler;
    const char *credential; /* NULL until there is one */
    struct event_base process;
    struct agent *agent;
    int64_t started_at;
} workers[PLAN_CLUSTERS];

void worker_begin(int cluster)
{
    const struct plan_cluster *plan = &plan_clusters[cluster];
    struct api_server *server = api_server_create(plan->name);
    struct storage *storage = api_server_storage(server);
    struct machines *machines = machines_start(storage, plan->nodes, plan->cpu_each);
    api_server_set_kubelets(server, machines_kubelets(machines));
    controller_start(storage, 500, operators_run_jobs);
    controller_start(storage, 500, operators_run_pytorch_jobs);
    controller_start(storage, 500, operators_run_job_sets);
    controller_start(storage, 3 * CLOCK_SECOND, operators_collect_pods);
    controller_start(storage, 500, operators_collect_jobs);
    workers[cluster] =
        (struct worker){.server = server,
                        .machines = machines,
                        .process.name = plan->name,
                        .scheduler = controller_start(storage, 500, binding_place_pods)};
}

void worker_end(int cluster)
{
    agent_stop(workers[cluster].agent);
    api_server_destroy(workers[cluster].server);
}

static void start_agent(void *context)
{
    struct worker *worker = context;
    struct error error;
    worker->started_at = world_elapsed();
    struct kubernetes_options options = {.kubeconfig = api_server_kubeconfig(worker->server)};
    struct event_base *earlier = world_enter(&worker->process);
    struct backend *backend = kubernetes_backend_create(&worker->process, &options, &error);
    if (!backend ||
        !(worker->agent = agent_start(&worker->process, worker->credential, backend, &error)))
        fail_msg("%s", error.message);
    world_enter(earlier);
}

void worker_set_token(int cluster, const char *token)
{
    struct worker *worker = &workers[cluster];
    bool is_first = !worker->credential;
    worker->credential = world_format("%s.credential", plan_clusters[cluster].name);
    disk_write_kubeconfig(worker->credential, network_url(MANAGER_PROCESS_BALANCER), token);
    if (is_first)
        start_agent(worker);
}

struct api_server *worker_server(int cluster)
{
    return workers[cluster].server;
}

struct storage *worker_storage(int cluster)
{
    return api_server_storage(workers[cluster].server);
}

struct machines *worker_machines(int cluster)
{
    return workers[cluster].machines;
}

struct event_base *worker_agent(int cluster)
{
    return &workers[cluster].process;
}

int64_t worker_agent_started_at(int cluster)
{
    return workers[cluster].started_at;
}

int worker_of_agent(const struct event_base *process)
{
    for (int cluster = 0; cluster < PLAN_CLUSTERS; cluster++)
        if (process == worker_agent(cluster))
            return cluster;
    return -1;
}

void worker_crash_agent(int cluster, int64_t downtime)
{
    struct worker *worker = &workers[cluster];
    if (!worker->agent)
        return;
    worker->process.crashed = true;
    agent_stop(TAKE(worker->agent));
    world_reset(&worker->process);
    world_after(NULL, downtime, start_agent, worker);
}

void worker_stall_scheduler(int cluster, int64_t duration)
{
    controller_stall(workers[cluster].scheduler, duration);
}
