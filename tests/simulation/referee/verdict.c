#include "tests/simulation/referee/verdict.h"

#include <stdio.h>

#include "tests/simulation/world/account.h"

static char verdict[256];

void verdict_begin(void)
{
    *verdict = '\0';
}

void verdict_require(bool truth, const char *rule, const char *subject)
{
    if (truth || *verdict)
        return;
    snprintf(verdict, sizeof verdict, "%s: %s", rule, subject);
    account_note("VERDICT: %s", verdict);
}

const char *verdict_text(void)
{
    return *verdict ? verdict : NULL;
}
