/* Draws the scenarios of `ferry simulate` as SVG: GPUs over time, and waits by size and by queue.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/simulate.h"
#include "cli/terminal.h"
#include "common/base/file.h"

enum {
    WIDTH = 960,
    MARGIN = 24,
    AXIS_WIDTH = 48, /* for the numbers beside a chart over time */
    CHART_WIDTH = WIDTH - 2 * MARGIN - AXIS_WIDTH,
    CHART_HEIGHT = 150,
    SAMPLES = 288,
    NAME_WIDTH = 140,
    NAME_COLUMNS = 20,
    BAR_LENGTH = 250,
    BAR_HEIGHT = 14,
    GROUPS_SHOWN = 12
};

#define GRID_COLOUR "#d0d7de"

struct canvas {
    const struct scenarios *scenarios;
    struct buffer out;
    struct summary_span span;
    int y; /* where the next part goes */
};

/* The last scenario, which is what was asked about, is always blue. */
static const char *colour_of(const struct canvas *canvas, size_t scenario)
{
    static const char *const colours[] = {"#0969da", "#d4760a", "#8c959f"};
    return colours[canvas->scenarios->count - 1 - scenario];
}

static void draw_text(struct canvas *canvas, double x, double y, const char *attributes,
                      const char *text)
{
    SCOPED(buffer_release) struct buffer safe = {0};
    terminal_escape(&safe, text, strlen(text), TERMINAL_ONE_LINE);
    buffer_format(&canvas->out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    for (const char *next = buffer_text(&safe); *next; next++) {
        if (strchr("<>&", *next))
            buffer_format(&canvas->out, "&#%d;", *next);
        else
            buffer_append(&canvas->out, next, 1);
    }
    buffer_append_text(&canvas->out, "</text>\n");
}

static void draw_title(struct canvas *canvas, int x, int y, const char *title)
{
    draw_text(canvas, x, y, "font-size=\"14\" font-weight=\"bold\"", title);
}

static void draw_box(struct canvas *canvas, double x, double y, double width, double height,
                     const char *colour)
{
    buffer_format(&canvas->out,
                  "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x,
                  y, width, height, colour);
}

/* 1, 2 or 5 times a power of ten, and at least 1, so that about `count` of them reach `most`. */
static double choose_step(double most, int count)
{
    double rough = fmax(most / count, 1);
    double power = pow(10, floor(log10(rough)));
    return power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
}

static void draw_legend(struct canvas *canvas)
{
    for (size_t index = 0; index < canvas->scenarios->count; index++) {
        const struct scenario *scenario = &canvas->scenarios->items[index];
        double x = MARGIN + 300 * (double)index;
        char label[96];
        snprintf(label, sizeof label, "%s: %s wait per GPU, %.0f%% used", scenario->name,
                 simulate_format_time(scenario->summary.all.wait_per_gpu).text,
                 100 * scenario->summary.all.use);
        draw_box(canvas, x, canvas->y, 12, 12, colour_of(canvas, index));
        draw_text(canvas, x + 18, canvas->y + 11, "font-size=\"13\"", label);
    }
    canvas->y += 44;
}

static void draw_time_axis(struct canvas *canvas, int bottom)
{
    static const struct {
        int64_t length;
        const char *suffix;
    } units[] = {{CLOCK_DAY, "d"}, {CLOCK_HOUR, "h"}, {CLOCK_MINUTE, "m"}, {CLOCK_SECOND, "s"}};
    int64_t length = canvas->span.end - canvas->span.start;
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && length < 4 * units[unit].length)
        unit++;
    double count = (double)length / (double)units[unit].length;
    double step = choose_step(count, 12);
    for (int tick = 0; tick * step <= count; tick++) {
        double x = MARGIN + AXIS_WIDTH + CHART_WIDTH * tick * step / count;
        char label[32];
        snprintf(label, sizeof label, "%.0f%s", tick * step, units[unit].suffix);
        draw_box(canvas, x - 0.5, bottom, 1, 4, GRID_COLOUR);
        draw_text(canvas, x, bottom + 17, "text-anchor=\"middle\"", label);
    }
}

/* `values` has SAMPLES for each scenario. */
static void draw_over_time(struct canvas *canvas, const char *title, const double *values,
                           bool shows_fleet)
{
    const struct scenarios *scenarios = canvas->scenarios;
    double fleets[COUNT_OF(scenarios->items)] = {0};
    double most = 1;
    for (size_t index = 0; index < scenarios->count * SAMPLES; index++)
        most = fmax(most, values[index]);
    for (size_t index = 0; shows_fleet && index < scenarios->count; index++) {
        fleets[index] = (double)setup_count_gpus(scenarios->items[index].setup);
        most = fmax(most, fleets[index]);
    }
    int left = MARGIN + AXIS_WIDTH;
    int bottom = canvas->y + 16 + CHART_HEIGHT;
    double step = choose_step(most, 5);
    double scale = CHART_HEIGHT / most;
    draw_title(canvas, MARGIN, canvas->y, title);
    for (int tick = 0; tick * step <= most; tick++) {
        char label[32];
        snprintf(label, sizeof label, "%.0f", tick * step);
        draw_box(canvas, left, bottom - tick * step * scale - 0.5, CHART_WIDTH, 1, GRID_COLOUR);
        draw_text(canvas, left - 6, bottom - tick * step * scale + 4, "text-anchor=\"end\"", label);
    }
    draw_time_axis(canvas, bottom);
    for (size_t index = 0; index < scenarios->count; index++) {
        buffer_format(&canvas->out, "<g fill=\"none\" stroke=\"%s\" stroke-linejoin=\"round\">",
                      colour_of(canvas, index));
        if (shows_fleet)
            buffer_format(&canvas->out, "<path stroke-dasharray=\"5 4\" d=\"M%d %.1fh%d\"/>", left,
                          bottom - fleets[index] * scale, CHART_WIDTH);
        buffer_append_text(&canvas->out, "<polyline stroke-width=\"1.5\" points=\"");
        for (size_t sample = 0; sample < SAMPLES; sample++)
            buffer_format(&canvas->out, "%.1f,%.1f ",
                          left + CHART_WIDTH * ((double)sample + 0.5) / SAMPLES,
                          bottom - values[index * SAMPLES + sample] * scale);
        buffer_append_text(&canvas->out, "\"/></g>\n");
    }
    canvas->y = bottom + 52;
}

static const struct summary_groups *groups_of(const struct scenario *scenario, bool by_queue)
{
    return by_queue ? &scenario->summary.queues : &scenario->summary.sizes;
}

/* It is among those that used the most. */
static bool is_shown(const struct summary_groups *groups, size_t index)
{
    size_t ahead = 0;
    for (size_t other = 0; other < groups->count && ahead < GROUPS_SHOWN; other++)
        ahead +=
            groups->items[other].gpu_hours > groups->items[index].gpu_hours ||
            (groups->items[other].gpu_hours == groups->items[index].gpu_hours && other < index);
    return ahead < GROUPS_SHOWN;
}

static void draw_group_name(struct canvas *canvas, int x, double y, const char *name)
{
    char shown[4 * NAME_COLUMNS + 4];
    size_t length = style_fit(name, strlen(name), NAME_COLUMNS);
    snprintf(shown, sizeof shown, "%.*s%s", (int)length, name, name[length] ? "\u2026" : "");
    draw_text(canvas, x + NAME_WIDTH - 8, y, "text-anchor=\"end\"", shown);
}

/* Returns where it ends. */
static int draw_waits(struct canvas *canvas, int x, bool by_queue)
{
    const struct scenarios *scenarios = canvas->scenarios;
    const struct summary_groups *first = groups_of(&scenarios->items[0], by_queue);
    double most = 1;
    for (size_t group = 0; group < first->count; group++)
        for (size_t index = 0; index < scenarios->count && is_shown(first, group); index++)
            most =
                fmax(most,
                     (double)groups_of(&scenarios->items[index], by_queue)->items[group].mean_wait);
    draw_title(canvas, x, canvas->y,
               !by_queue                     ? "Mean wait by size"
               : first->count > GROUPS_SHOWN ? "Mean wait in the busiest queues"
                                             : "Mean wait by queue");
    int y = canvas->y + 16;
    for (size_t group = 0; group < first->count; group++) {
        if (!is_shown(first, group))
            continue;
        draw_group_name(canvas, x, y + BAR_HEIGHT * (double)scenarios->count / 2 + 4,
                        first->items[group].name);
        for (size_t index = 0; index < scenarios->count; index++, y += BAR_HEIGHT) {
            const struct summary_group *each =
                &groups_of(&scenarios->items[index], by_queue)->items[group];
            double length = fmax(BAR_LENGTH * (double)each->mean_wait / most, 1);
            draw_box(canvas, x + NAME_WIDTH, y, length, BAR_HEIGHT - 1, colour_of(canvas, index));
            draw_text(canvas, x + NAME_WIDTH + length + 5, y + BAR_HEIGHT - 3, "font-size=\"11\"",
                      each->jobs > each->unfinished ? simulate_format_time(each->mean_wait).text
                                                    : "never ran");
        }
        y += 8;
    }
    return y;
}

/* Until the last start, so that a backlog is seen to clear. */
static struct summary_span find_span(const struct scenarios *scenarios)
{
    struct summary_span span = scenarios->items[0].summary.span;
    for (size_t index = 0; index < scenarios->count; index++) {
        const struct playback *playback = &scenarios->items[index].playback;
        for (size_t attempt = 0; attempt < playback->attempt_count; attempt++)
            if (playback->attempts[attempt].started_at > span.end)
                span.end = playback->attempts[attempt].started_at;
    }
    span.end += span.end == span.start;
    return span;
}

int simulate_save_plot(const struct scenarios *scenarios, const char *path, struct error *error)
{
    struct canvas canvas = {scenarios, .span = find_span(scenarios), .y = MARGIN};
    double running[COUNT_OF(scenarios->items) * SAMPLES] = {0};
    double waiting[COUNT_OF(running)] = {0};
    for (size_t index = 0; index < scenarios->count; index++)
        summary_sample(&scenarios->items[index].playback, canvas.span, SAMPLES,
                       running + index * SAMPLES, waiting + index * SAMPLES);
    draw_legend(&canvas);
    draw_over_time(&canvas, "GPUs in use, and in the fleet (dashed)", running, true);
    draw_over_time(&canvas, "GPUs that jobs are waiting for", waiting, false);
    int sizes_end = draw_waits(&canvas, MARGIN, false);
    int queues_end = draw_waits(&canvas, WIDTH / 2, true);
    int height = (sizes_end > queues_end ? sizes_end : queues_end) + MARGIN;
    SCOPED(buffer_release) struct buffer page = {0};
    buffer_format(
        &page,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
        "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2328\">\n"
        "<title>Waits and use of GPUs</title>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s</svg>\n",
        WIDTH, height, WIDTH, height, buffer_text(&canvas.out));
    buffer_release(&canvas.out);
    return file_write(path, page.bytes, page.length, 0644, error);
}
