/* The leader's steady clock, as a standby has heard it, in terms of the standby's own boot. It is
 * kept in a file beside the copy. Private to this folder. */
#pragma once

#include "manager/store/clock_setting.h"

struct heard_clock {
    bool is_known;
    struct clock_anchor anchor;
    int64_t last_reading;
};

/* Takes a reading that has just arrived. Afterwards the clock is never behind that reading. */
void heard_clock_note(struct heard_clock *clock, int64_t reading);
/* It must be known. */
int64_t heard_clock_read(const struct heard_clock *clock);
/* True if saving `clock` in place of `saved` would make no difference that matters. */
bool heard_clock_is_near(const struct heard_clock *clock, const struct heard_clock *saved);

/* Not known if there is none, or the machine has booted since. */
struct heard_clock heard_clock_load(const char *folder);
int heard_clock_save(const struct heard_clock *clock, const char *folder, struct error *error);
void heard_clock_erase(const char *folder);

/* Makes the store's clock this one, if both are known. */
int heard_clock_carry_on(const struct heard_clock *clock, struct store *store, struct error *error);
