#include "manager/replication/search.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/replication/frames.h"
#include "manager/store/copy.h"
#include "manager/store/leading.h"

/* Nothing is placed meanwhile, and one of those asked is often the leader that has died. */
#define ASKING_LIMIT INT64_C(300)
#define FETCHING_LIMIT (5 * CLOCK_SECOND)

enum {
    LONGEST_ANSWER = 4096
};

struct question {
    struct search *search;
    char *url;
    struct peer *peer;
    struct buffer answer;
};

struct search {
    struct follower *follower;
    struct timer *timer;
    void (*done)(void *context);
    void *context;
    enum {
        SEARCH_ASKING,
        SEARCH_FETCHING,
        SEARCH_OVER
    } stage;

    struct question *questions;
    size_t count;
    size_t unanswered;
    const char *best_url; /* NULL while this replica's own copy will do */
    struct replication_position best;
};

static void stop_asking(struct search *search)
{
    for (size_t index = 0; index < search->count; index++)
        peer_destroy(TAKE(search->questions[index].peer));
}

static void note_fetched(void *context)
{
    timer_start(((struct search *)context)->timer, 0);
}

static void end_stage(void *context)
{
    struct search *search = context;
    stop_asking(search);
    if (search->stage == SEARCH_ASKING && search->best_url) {
        log_info("%s has history that this replica lacks; fetching it", search->best_url);
        search->stage = SEARCH_FETCHING;
        timer_start(search->timer, FETCHING_LIMIT);
        follower_fetch(search->follower, search->best_url, note_fetched, search);
        return;
    }
    search->stage = SEARCH_OVER;
    follower_follow(search->follower, NULL, 0);
    search->done(search->context);
}

static void consider(struct search *search, const char *url, const json_t *offer)
{
    struct replication_position own = follower_position(search->follower);
    struct replication_position other = {.epoch = tree_integer(offer, 0, "epoch"),
                                         .commit = tree_integer(offer, 0, "commit")};
    bool is_best = other.epoch != search->best.epoch ? other.epoch > search->best.epoch
                                                     : other.commit > search->best.commit;
    bool adds_little = !own.is_unusable && json_is_true(tree_get(offer, "descends")) &&
                       other.commit <= own.commit + COPY_MOST_COMMITS_DROPPED;
    if (!is_best || adds_little || tree_integer(offer, 0, "format") > store_format())
        return;
    search->best = other;
    search->best_url = url;
}

static bool receive(void *context, const char *bytes, size_t length)
{
    struct question *question = context;
    if (question->answer.length < LONGEST_ANSWER)
        buffer_append(&question->answer, bytes, length);
    return true;
}

static void note_answer(void *context, struct http_call *call, const struct error *failure)
{
    struct question *question = context;
    struct search *search = question->search;
    struct error ignored;
    json_auto_t *offer = tree_parse(question->answer.bytes, question->answer.length, &ignored);
    if (!failure && http_call_code(call) == 200 && offer)
        consider(search, question->url, offer);
    if (--search->unanswered == 0)
        timer_start(search->timer, 0);
}

static void ask(struct search *search, const struct peers *peers, const char *url)
{
    struct error ignored;
    struct peer *peer = peer_create(peers, url, &ignored);
    if (!peer)
        return;
    struct question *question = &search->questions[search->count++];
    *question = (struct question){.search = search, .url = text_copy(url), .peer = peer};
    const struct ancestry *ancestry = follower_ancestry(search->follower);
    json_auto_t *body =
        json_pack("{so sI}", "term", tree_new_string(ancestry_last_term(ancestry).id), "commit",
                  (json_int_t)ancestry->commit);
    frames_post(
        peer, body,
        (struct http_call_options){
            .path = FRAMES_OFFER_PATH, .context = question, .data = receive, .done = note_answer});
    search->unanswered++;
}

struct search *search_start(struct event_base *loop, struct follower *follower,
                            const struct introduction *introduction, const json_t *urls,
                            void (*done)(void *context), void *context)
{
    follower_follow(follower, NULL, 0);
    struct search *search = memory_allocate(sizeof *search);
    *search = (struct search){
        .follower = follower,
        .timer = timer_new(loop, end_stage, search),
        .done = done,
        .context = context,
        .questions = memory_allocate_array(json_array_size(urls) + 1, sizeof(struct question))};
    if (!follower_position(follower).is_unusable)
        search->best = follower_position(follower);
    TREE_EACH_ITEM (url, urls)
        if (!text_equal(tree_as_string(url), introduction->url))
            ask(search, introduction->peers, tree_as_string(url));
    timer_start(search->timer, search->unanswered > 0 ? ASKING_LIMIT : 0);
    return search;
}

void search_destroy(struct search *search)
{
    if (!search)
        return;
    stop_asking(search);
    if (search->stage == SEARCH_FETCHING)
        follower_follow(search->follower, NULL, 0);
    for (size_t index = 0; index < search->count; index++) {
        free(search->questions[index].url);
        buffer_release(&search->questions[index].answer);
    }
    timer_destroy(search->timer);
    free(search->questions);
    free(search);
}

bool search_is_over(const struct search *search)
{
    return search->stage == SEARCH_OVER;
}
