#include "common/model/start_estimate.h"

#include "common/base/memory.h"
#include "common/base/text.h"

static const struct {
    const char *name;
    const char *word;
} surenesses[] = {[START_UNKNOWN] = {"Unknown", "unknown"},
                  [START_ROUGH] = {"Rough", "rough"},
                  [START_LIKELY] = {"Likely", "likely"},
                  [START_PROMISED] = {"Promised", "promised"}};

const char *start_sureness_name(enum start_sureness sureness)
{
    return surenesses[sureness].name;
}

const char *start_outcome_name(enum start_outcome outcome)
{
    static const char *const names[] = {
        [START_EARLY] = "Early", [START_IN_RANGE] = "InRange", [START_LATE] = "Late"};
    return names[outcome];
}

enum start_outcome start_estimate_outcome(const struct start_estimate *estimate, int64_t started_at)
{
    return started_at < estimate->earliest ? START_EARLY
           : started_at > estimate->latest ? START_LATE
                                           : START_IN_RANGE;
}

/* To the minute once it is that long, since no estimate is good to the second. */
static struct clock_text format_wait(int64_t instant, int64_t now)
{
    int64_t wait = instant > now ? instant - now : 0;
    int64_t unit = wait < CLOCK_MINUTE ? CLOCK_SECOND : CLOCK_MINUTE;
    return clock_format_duration((wait + unit / 2) / unit * unit);
}

struct clock_text start_estimate_format_bound(int64_t instant, int64_t now)
{
    int64_t wait = instant > now ? instant - now : 0;
    /* The finest that clock_format_duration() prints at each length. */
    int64_t unit = wait <= 10 * CLOCK_MINUTE ? CLOCK_SECOND
                   : wait <= 8 * CLOCK_HOUR  ? CLOCK_MINUTE
                   : wait <= 8 * CLOCK_DAY   ? CLOCK_HOUR
                                             : CLOCK_DAY;
    return clock_format_duration((wait + unit - 1) / unit * unit);
}

char *start_estimate_abbreviate(const struct start_estimate *estimate, int64_t now)
{
    const char *word = surenesses[estimate->sureness].word;
    if (estimate->sureness == START_UNKNOWN)
        return text_copy(word);
    if (estimate->sureness == START_PROMISED)
        return text_format("<=%s (%s)", start_estimate_format_bound(estimate->latest, now).text,
                           word);
    return text_format("~%s (%s)", format_wait(estimate->at, now).text, word);
}

static char *summarize(const struct start_estimate *estimate, int64_t now)
{
    const char *word = surenesses[estimate->sureness].word;
    if (estimate->sureness == START_UNKNOWN)
        return text_format("%s, since %s", word, estimate->reason);
    if (estimate->sureness == START_PROMISED)
        return text_format(
            "in about %s (%s within %s); %s", start_estimate_format_bound(estimate->at, now).text,
            word, start_estimate_format_bound(estimate->latest, now).text, estimate->reason);
    return text_format("in about %s (%s: %s to %s); %s", format_wait(estimate->at, now).text, word,
                       format_wait(estimate->earliest, now).text,
                       format_wait(estimate->latest, now).text, estimate->reason);
}

json_t *start_estimate_encode(const struct start_estimate *estimate, int64_t now)
{
    SCOPED_FREE char *summary = summarize(estimate, now);
    json_t *encoded = json_pack("{ss ss ss}", "sureness", start_sureness_name(estimate->sureness),
                                "reason", estimate->reason, "summary", summary);
    if (estimate->sureness == START_UNKNOWN)
        return encoded;
    tree_set_string(encoded, clock_format(clock_date_of(estimate->at)).text, "at");
    tree_set_string(encoded, clock_format(clock_date_of(estimate->earliest)).text, "earliest");
    tree_set_string(encoded, clock_format(clock_date_of(estimate->latest)).text, "latest");
    return encoded;
}
