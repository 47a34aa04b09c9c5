#include "common/kube/kube_exec.h"

#include <event2/util.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timer.h"

enum {
    OUTPUT_LIMIT = 1024 * 1024,
    TIME_LIMIT_MS = 120000, /* room for a login in a browser */
    POLL_MS = 20,
};

/* The plugin is polled, because SIGCHLD belongs to the program and not to a library. */
struct kube_exec {
    char *command;
    pid_t child; /* 0 once reaped */
    int pipe;
    struct timer *timer;
    int64_t deadline;
    struct buffer output;
    kube_exec_callback *done;
    void *context;
};

static json_t *exec_info(const struct kubeconfig *config)
{
    json_t *info =
        json_pack("{s:s, s:s, s:{s:b}}", "apiVersion", tree_string(config->exec, "apiVersion"),
                  "kind", "ExecCredential", "spec", "interactive", false);
    if (tree_is_true(config->exec, "provideClusterInfo")) {
        SCOPED_FREE char *ca =
            config->ca ? crypto_base64_encode(config->ca, strlen(config->ca)) : NULL;
        json_t *cluster = tree_ensure(info, "spec", "cluster");
        tree_set_string(cluster, config->server, "server");
        tree_set_string(cluster, config->server_name, "tls-server-name");
        tree_set_string(cluster, config->proxy, "proxy-url");
        tree_set_string(cluster, ca, "certificate-authority-data");
    }
    return info;
}

/* An array of "NAME=value": ours, overridden by the plugin's own. */
static json_t *plugin_environment(const struct kubeconfig *config)
{
    json_auto_t *info = exec_info(config);
    SCOPED_FREE char *info_text = tree_dump(info);
    json_auto_t *added = json_pack("{s:s}", "KUBERNETES_EXEC_INFO", info_text);
    TREE_EACH_ITEM (variable, tree_get(config->exec, "env"))
        tree_set_string(added, tree_string(variable, "value"), tree_string(variable, "name"));
    json_t *environment = json_array();
    for (char **entry = environ; *entry; entry++)
        if (!json_object_getn(added, *entry, strcspn(*entry, "=")))
            json_array_append_new(environment, json_string_nocheck(*entry));
    TREE_EACH_MEMBER (name, value, added)
        json_array_append_new(environment, json_sprintf("%s=%s", name, tree_as_string(value)));
    return environment;
}

/* The result borrows the strings. */
static char **as_vector(const json_t *strings)
{
    char **vector = memory_allocate_array(json_array_size(strings) + 1, sizeof *vector);
    TREE_EACH_ITEM (item, strings)
        vector[item_index] = (char *)tree_as_string(item);
    return vector;
}

/* Returns 0 or an errno. The plugin keeps our standard error, where it explains itself. */
static int spawn(const struct kubeconfig *config, int output, pid_t *child)
{
    json_auto_t *arguments = json_pack("[O]", tree_get(config->exec, "command"));
    json_array_extend(arguments, tree_get(config->exec, "args"));
    json_auto_t *environment = plugin_environment(config);
    SCOPED_FREE char **argument_vector = as_vector(arguments);
    SCOPED_FREE char **environment_vector = as_vector(environment);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int result = posix_spawnp(child, tree_string(config->exec, "command"), &actions, NULL,
                              argument_vector, environment_vector);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static json_t *read_credential(const struct kube_exec *run, int status, struct error *error)
{
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 0) {
        error_record(error, ERROR_UNAUTHORIZED, "failed with exit code %d",
                     WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        return NULL;
    }
    /* The parser's own message could quote part of a secret. */
    json_auto_t *credential = tree_parse(buffer_text(&run->output), run->output.length, error);
    json_t *result = tree_get(credential, "status");
    if (*tree_string(result, "token") ||
        (*tree_string(result, "clientCertificateData") && *tree_string(result, "clientKeyData")))
        return json_incref(result);
    error_record(error, ERROR_UNAUTHORIZED,
                 "printed no ExecCredential with a token or a client certificate");
    return NULL;
}

static void poll_plugin(void *context)
{
    struct kube_exec *run = context;
    int status = 0;
    if (waitpid(run->child, &status, WNOHANG) != 0)
        run->child = 0;
    char part[4096];
    for (ssize_t length;
         run->output.length <= OUTPUT_LIMIT && (length = read(run->pipe, part, sizeof part)) > 0;)
        buffer_append(&run->output, part, (size_t)length);

    struct error error;
    json_auto_t *credential = NULL;
    if (run->output.length > OUTPUT_LIMIT) {
        error_record(&error, ERROR_UNAUTHORIZED, "printed more than %d bytes", OUTPUT_LIMIT);
    } else if (!run->child) {
        credential = read_credential(run, status, &error);
    } else if (clock_monotonic() > run->deadline) {
        error_record(&error, ERROR_UNAVAILABLE, "did not finish in %s",
                     clock_format_duration(TIME_LIMIT_MS).text);
    } else {
        timer_start(run->timer, POLL_MS);
        return;
    }
    if (!credential)
        error_record_context(&error, "credential plugin %s", run->command);
    run->done(run->context, credential, credential ? NULL : &error);
    kube_exec_cancel(run);
}

struct kube_exec *kube_exec_start(struct event_base *loop, const struct kubeconfig *config,
                                  kube_exec_callback *done, void *context, struct error *error)
{
    const char *command = tree_string(config->exec, "command");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_record_system(error, "credential plugin %s", command);
        return NULL;
    }
    pid_t child;
    int failure = spawn(config, ends[1], &child);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        const char *hint = tree_string(config->exec, "installHint");
        error_record(error, ERROR_UNAUTHORIZED, "credential plugin %s: %s%s%s", command,
                     strerror(failure), *hint ? ". " : "", hint);
        return NULL;
    }
    evutil_make_socket_nonblocking(ends[0]);
    struct kube_exec *run = memory_allocate(sizeof *run);
    *run = (struct kube_exec){.command = text_copy(command),
                              .child = child,
                              .pipe = ends[0],
                              .timer = timer_new(loop, poll_plugin, run),
                              .deadline = clock_monotonic() + TIME_LIMIT_MS,
                              .done = done,
                              .context = context};
    timer_start(run->timer, POLL_MS);
    return run;
}

void kube_exec_cancel(struct kube_exec *run)
{
    if (!run)
        return;
    if (run->child) {
        kill(run->child, SIGKILL);
        waitpid(run->child, NULL, 0);
    }
    file_close(&run->pipe);
    timer_destroy(run->timer);
    buffer_release(&run->output);
    free(run->command);
    free(run);
}
