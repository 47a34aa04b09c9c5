#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "tests/simulation/scenario.h"
#include "tests/simulation/world/account.h"
#include "tests/unit/support.h"
int main(int count, char **a)
{
    for (int seed = atoi(a[2]); seed <= atoi(a[3]); seed++) {
        struct outcome o = scenario_run((struct scenario){.seed = seed, .weather = atoi(a[1]), .keeps_account = count > 4});
        if (count > 4) fputs(account_text(), stdout);
        if (o.verdict) printf("weather %s seed %d: %s\n", a[1], seed, o.verdict);
        fflush(stdout);
    }
    printf("cpu %.2f commits %d\n", clock() / 1e6, account_count_of("commits"));
}
