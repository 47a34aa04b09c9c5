/* A cmocka fixture: an empty store in a scratch folder. */
#pragma once

#include "tests/unit/support.h"

#include <event2/event.h>

#include "manager/store/store.h"

struct fixture {
    struct event_base *loop;
    char *folder;
    struct store *store;
    struct error error;
};

static inline int set_up(void **state)
{
    static struct fixture fixture;
    *state = &fixture;
    fixture.loop = event_base_new();
    fixture.folder = test_folder_create();
    fixture.store = store_open(fixture.loop, fixture.folder, &fixture.error);
    return fixture.store ? 0 : -1;
}

static inline int tear_down(void **state)
{
    struct fixture *fixture = *state;
    store_close(fixture->store);
    event_base_free(fixture->loop);
    test_folder_remove(fixture->folder);
    return 0;
}
