/* The summary that `ferry simulate` prints, as tables or as a document. */
#include <inttypes.h>
#include <math.h>

#include "cli/commands/simulate.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "manager/what_if/quota_scaling.h"

enum {
    OBSTACLES_SHOWN = 5
};

static const struct {
    const char *title;
    int width;
} figures[] = {{"JOBS", 7},    {"GPU-HOURS", 9}, {"USE", 6}, {"MEAN WAIT", 9},
               {"PER GPU", 7}, {"MEDIAN", 6},    {"P95", 6}, {"WORST", 6}};

struct clock_text simulate_format_time(int64_t time)
{
    int64_t unit = time < CLOCK_MINUTE ? CLOCK_SECOND
                   : time < CLOCK_HOUR ? CLOCK_MINUTE
                                       : CLOCK_HOUR;
    double amount = (double)time / (double)unit;
    bool has_decimal = time > 0 && amount < (unit == CLOCK_HOUR ? 99.95 : 9.95);
    struct clock_text text;
    snprintf(text.text, sizeof text.text, "%.*f%s", has_decimal, amount,
             unit == CLOCK_SECOND   ? "s"
             : unit == CLOCK_MINUTE ? "m"
                                    : "h");
    return text;
}

static void add_titles(struct table *table, const char *first, const struct scenarios *scenarios)
{
    table_styled(table, STYLE_HEADING, first);
    if (scenarios->count > 1)
        table_styled(table, STYLE_HEADING, "SCENARIO");
    for (size_t index = 0; index < COUNT_OF(figures); index++) {
        char title[16];
        snprintf(title, sizeof title, "%*s", figures[index].width, figures[index].title);
        table_styled(table, STYLE_HEADING, title);
    }
    table_end_row(table);
}

static void end_with_figures(struct table *table, const struct summary_group *group)
{
    const int64_t waits[] = {group->mean_wait, group->wait_per_gpu, group->median_wait,
                             group->p95_wait, group->worst_wait};
    size_t column = 0;
    table_cell(table, "%*zu", figures[column++].width, group->jobs);
    table_cell(table, "%*.1f", figures[column++].width, group->gpu_hours);
    table_cell(table, "%*.1f%%", figures[column++].width - 1, 100 * group->use);
    for (size_t index = 0; index < COUNT_OF(waits); index++) {
        bool applies = group->jobs > group->unfinished && (index != 1 || group->has_gpus);
        table_cell(table, "%*s", figures[column++].width,
                   applies ? simulate_format_time(waits[index]).text : "-");
    }
    if (group->unfinished > 0)
        table_cell(table, "(%zu never ran)", group->unfinished);
    table_end_row(table);
}

static const struct summary_group *all_of(const struct summary *summary, size_t index)
{
    return index == 0 ? &summary->all : NULL;
}

static const struct summary_group *queue_of(const struct summary *summary, size_t index)
{
    return index < summary->queues.count ? &summary->queues.items[index] : NULL;
}

static const struct summary_group *size_of(const struct summary *summary, size_t index)
{
    return index < summary->sizes.count ? &summary->sizes.items[index] : NULL;
}

static void add_section(struct table *table, const struct scenarios *scenarios, const char *title,
                        const struct summary_group *(*group_of)(const struct summary *, size_t))
{
    table_end_row(table);
    add_titles(table, title, scenarios);
    for (size_t index = 0; group_of(&scenarios->items[0].summary, index); index++) {
        for (size_t each = 0; each < scenarios->count; each++) {
            const struct summary_group *group = group_of(&scenarios->items[each].summary, index);
            table_cell(table, "%s", each == 0 ? group->name : "");
            if (scenarios->count > 1)
                table_cell(table, "%s", scenarios->items[each].name);
            end_with_figures(table, group);
        }
    }
}

static void print_fleet(const struct scenario *scenario, bool is_alone)
{
    int64_t clusters = (int64_t)setup_count_clusters(scenario->setup);
    int64_t nodes = (int64_t)setup_count_nodes(scenario->setup);
    int64_t gpus = setup_count_gpus(scenario->setup);
    terminal_print("The %s%sfleet has %" PRId64 " cluster%s, %" PRId64 " node%s and %" PRId64
                   " GPU%s, with quota for %" PRId64 ".",
                   is_alone ? "" : scenario->name, is_alone ? "" : " ", clusters,
                   text_plural(clusters), nodes, text_plural(nodes), gpus, text_plural(gpus),
                   quota_scaling_count_gpus(scenario->setup));
}

static void print_losses(const struct scenario *scenario, bool is_alone)
{
    const struct summary *summary = &scenario->summary;
    const char *name = is_alone ? "" : scenario->name;
    const char *colon = is_alone ? "" : ": ";
    if (summary->evictions > 0)
        terminal_print("%s%s%" PRId64 " eviction%s threw away %.1f GPU-hours.", name, colon,
                       summary->evictions, text_plural(summary->evictions),
                       summary->lost_gpu_hours);
    if (summary->timed_out > 0)
        terminal_print("%s%s%zu job%s ran out of time.", name, colon, summary->timed_out,
                       text_plural((int64_t)summary->timed_out));
}

void simulate_print_summary(const struct scenarios *scenarios)
{
    const struct scenario *last = &scenarios->items[scenarios->count - 1];
    bool is_changed = scenarios->items[0].setup != last->setup;
    size_t jobs = last->summary.all.jobs;
    terminal_print("%zu job%s over %s.", jobs, text_plural((int64_t)jobs),
                   clock_format_duration(last->summary.span.end - last->summary.span.start).text);
    if (is_changed)
        print_fleet(last - 1, false);
    print_fleet(last, !is_changed);
    SCOPED(table_release) struct table table = {0};
    add_section(&table, scenarios, "", all_of);
    add_section(&table, scenarios, "QUEUE", queue_of);
    add_section(&table, scenarios, "SIZE", size_of);
    table_end_row(&table);
    table_flush(&table, stdout);
    terminal_print("USE is the share of the fleet's GPU time. PER GPU counts each job's wait once "
                   "for each of its GPUs.");
    for (size_t index = 0; index < scenarios->count; index++)
        print_losses(&scenarios->items[index], scenarios->count == 1);
}

void simulate_warn_of_obstacles(const struct scenarios *scenarios)
{
    for (const struct scenario *scenario = scenarios->items;
         scenario < scenarios->items + scenarios->count; scenario++) {
        const struct summary *summary = &scenario->summary;
        const char *name = scenarios->count > 1 ? scenario->name : "";
        const char *colon = *name ? ": " : "";
        size_t left = summary->all.unfinished;
        for (size_t index = 0; index < summary->obstacle_count && index < OBSTACLES_SHOWN;
             index++) {
            const struct summary_obstacle *obstacle = &summary->obstacles[index];
            if (obstacle->jobs == 1)
                terminal_warning("%s%s%s never ran: %s", name, colon, obstacle->first_job,
                                 obstacle->reason);
            else
                terminal_warning("%s%s%s and %zu more never ran: %s", name, colon,
                                 obstacle->first_job, obstacle->jobs - 1, obstacle->reason);
            left -= obstacle->jobs;
        }
        if (left > 0)
            terminal_warning("%s%s%zu more never ran; -o json gives every reason", name, colon,
                             left);
    }
}

static json_t *encode_number(double number)
{
    double rounded = round(number * 1e6) / 1e6;
    return rounded == floor(rounded) && rounded < 1e15 ? json_integer((json_int_t)rounded)
                                                       : json_real(rounded);
}

static json_t *encode_seconds(int64_t time)
{
    return encode_number((double)time / CLOCK_SECOND);
}

static json_t *encode_group(const struct summary_group *group)
{
    json_t *encoded =
        json_pack("{so sI sI so so}", "name", tree_new_string(group->name), "jobs",
                  (json_int_t)group->jobs, "neverRan", (json_int_t)group->unfinished, "gpuHours",
                  encode_number(group->gpu_hours), "use", encode_number(group->use));
    if (group->jobs > group->unfinished)
        tree_set(encoded,
                 json_pack("{so so* so so so}", "mean", encode_seconds(group->mean_wait), "perGpu",
                           group->has_gpus ? encode_seconds(group->wait_per_gpu) : NULL, "median",
                           encode_seconds(group->median_wait), "p95",
                           encode_seconds(group->p95_wait), "worst",
                           encode_seconds(group->worst_wait)),
                 "waitSeconds");
    return encoded;
}

static json_t *encode_groups(const struct summary_groups *groups)
{
    json_t *encoded = json_array();
    for (size_t index = 0; index < groups->count; index++)
        json_array_append_new(encoded, encode_group(&groups->items[index]));
    return encoded;
}

static json_t *encode_scenario(const struct scenario *scenario)
{
    const struct summary *summary = &scenario->summary;
    const struct setup *setup = scenario->setup;
    json_t *obstacles = json_array();
    for (size_t index = 0; index < summary->obstacle_count; index++) {
        const struct summary_obstacle *obstacle = &summary->obstacles[index];
        json_array_append_new(obstacles,
                              json_pack("{so sI so}", "reason", tree_new_string(obstacle->reason),
                                        "jobs", (json_int_t)obstacle->jobs, "firstJob",
                                        tree_new_string(obstacle->first_job)));
    }
    return json_pack(
        "{ss s{sI sI sI sI} so so so sI so sI so}", "name", scenario->name, "fleet", "clusters",
        (json_int_t)setup_count_clusters(setup), "nodes", (json_int_t)setup_count_nodes(setup),
        "gpus", (json_int_t)setup_count_gpus(setup), "gpuQuota",
        (json_int_t)quota_scaling_count_gpus(setup), "all", encode_group(&summary->all), "queues",
        encode_groups(&summary->queues), "sizes", encode_groups(&summary->sizes), "evictions",
        (json_int_t)summary->evictions, "lostGpuHours", encode_number(summary->lost_gpu_hours),
        "timedOut", (json_int_t)summary->timed_out, "obstacles", obstacles);
}

json_t *simulate_encode_summary(const struct scenarios *scenarios)
{
    json_t *encoded = json_array();
    for (size_t index = 0; index < scenarios->count; index++)
        json_array_append_new(encoded, encode_scenario(&scenarios->items[index]));
    return json_pack("{so}", "scenarios", encoded);
}
