#include "tests/simulation/sabotage.h"
void sabotage_begin(enum sabotage chosen) { (void)chosen; }
