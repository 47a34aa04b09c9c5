#include "common/model/run_time.h"

#include "common/base/memory.h"
#include "common/base/text.h"

static const char *const basis_names[] = {[RUN_UNKNOWN] = "Unknown",
                                          [RUN_LEARNED] = "Learned",
                                          [RUN_DECLARED] = "Declared",
                                          [RUN_LIMIT] = "TimeLimit"};

struct run_time run_time_of_terms(struct run_terms terms)
{
    if (terms.limit > 0 && (terms.declared <= 0 || terms.limit <= terms.declared))
        return (struct run_time){terms.limit, RUN_LIMIT};
    return terms.declared > 0 ? (struct run_time){terms.declared, RUN_DECLARED}
                              : (struct run_time){0};
}

json_t *run_time_encode(struct run_time time)
{
    if (time.basis == RUN_UNKNOWN)
        return NULL;
    return json_pack("{s:s,s:I}", "basis", basis_names[time.basis], "milliseconds",
                     (json_int_t)time.length);
}

struct run_time run_time_decode(const json_t *encoded)
{
    int64_t length = tree_integer(encoded, 0, "milliseconds");
    for (size_t basis = RUN_LEARNED; length > 0 && basis < COUNT_OF(basis_names); basis++)
        if (text_equal(tree_string(encoded, "basis"), basis_names[basis]))
            return (struct run_time){length, (enum run_basis)basis};
    return (struct run_time){0};
}
