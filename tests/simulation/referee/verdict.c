#include "tests/simulation/referee/verdict.h"

#include <stdio.h>

#include "common/base/text.h"
#include "tests/simulation/world/account.h"

static char verdict[256];
static const char *chosen_rule;

void verdict_begin(const char *only_rule)
{
    chosen_rule = only_rule;
    *verdict = '\0';
}

void verdict_require(bool truth, const char *rule, const char *subject)
{
    if (truth || *verdict || (chosen_rule && !text_equal(rule, chosen_rule)))
        return;
    snprintf(verdict, sizeof verdict, "%s: %s", rule, subject);
    account_note("VERDICT: %s", verdict);
}

const char *verdict_text(void)
{
    return *verdict ? verdict : NULL;
}
