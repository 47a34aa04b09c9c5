/* The programs that run on a model cluster's machines, and the kubelets that tell of them. A
 * program goes on whether or not its kubelet can reach the API server. */
#pragma once

#include "common/base/clock.h"
#include "tests/simulation/cluster/storage.h"

/* A pod's annotations, each a number, say what its program does. */
#define KUBELETS_DURATION "simulation/duration" /* in milliseconds; less for some indexes */
#define KUBELETS_EXIT_CODE "simulation/exit-code"
#define KUBELETS_STUBBORN "simulation/stubborn" /* it takes all of its grace period */
#define KUBELETS_FRAGILE "simulation/fragile"   /* it fails soon after a peer has been killed */

/* A program writes a line this often, unless it hangs. */
#define KUBELETS_OUTPUT_INTERVAL 500

enum {
    KUBELETS_LIMIT = 6
};

struct program {
    const json_t *pod; /* as it was bound */
    int node;
    bool is_running;
    bool is_hung;
    bool has_done_its_work; /* it ran to its end, and succeeded */
    bool has_failed;        /* at any time, and not because it was told to end */
    bool seems_at_fault;    /* for such a failure, since nothing shows that its machine is */
    bool has_left_well;     /* it was told to end, and exited with 0 */
    bool was_killed;        /* it was told to end, and used up its grace period */
    int64_t told_at;        /* to end; CLOCK_NEVER until then */
};

/* `before` is how it was until now. The listener must not write. */
typedef void kubelets_listener(const struct program *before, const struct program *program);

struct kubelets;

struct kubelets *kubelets_start(struct storage *storage);
/* There is one listener at most. */
void kubelets_listen(struct kubelets *kubelets, kubelets_listener *listener);

void kubelets_connect(struct kubelets *kubelets, int node, bool is_connected);
/* Every program on the machine dies. */
void kubelets_cut_power(struct kubelets *kubelets, int node);
/* For this long, each program on the machine crashes within seconds. With `blames_device`, its pod
 * then shows a device as unhealthy. */
void kubelets_spoil(struct kubelets *kubelets, int node, bool blames_device, int64_t duration);
/* The running programs of the pods with this label, at most `most` of them, neither work nor write
 * for this long, which may be CLOCK_NEVER. Returns how many they are. */
int kubelets_hang(struct kubelets *kubelets, const char *label, const char *value, int most,
                  int64_t duration);

/* The date of the last line in a pod's log, or 0 if it has not started. False if its kubelet cannot
 * be reached. */
bool kubelets_read_log(struct kubelets *kubelets, const json_t *pod, int64_t *last_line);
