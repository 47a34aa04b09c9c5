#include "tests/simulation/people/errand.h"

#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/world/account.h"

static struct {
    const char *attached_url;
    int open;
} errands;

static void send_once(void *context);

static void on_answer(void *context, int code, json_t *body)
{
    const struct errand *errand = context;
    if (code)
        account_note("a person's %s %s: %d %s", errand->method, errand->path, code,
                     tree_string(body, "message"));
    if (errand->answered(errand->context, code, body))
        errands.open--;
    else
        world_after(NULL, world_between(1, CLOCK_SECOND), send_once, context);
}

static void send_once(void *context)
{
    const struct errand *errand = context;
    json_auto_t *body = errand->prepare ? errand->prepare(errand->context) : NULL;
    struct request request = {.url = errands.attached_url,
                              .method = errand->method,
                              .path = errand->path,
                              .body = body,
                              .context = context,
                              .done = on_answer};
    if (request.url && !errand->to_manager)
        request_send(request);
    else
        manager_process_request(MANAGER_PROCESS_ANY, request);
}

void errand_begin(const char *attached_url)
{
    errands.attached_url = attached_url;
    errands.open = 0;
}

void errand_start(struct errand *errand, int64_t delay)
{
    errands.open++;
    world_after(NULL, delay, send_once, errand);
}

bool errand_is_any_open(void)
{
    return errands.open > 0;
}
