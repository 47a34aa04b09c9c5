/* Listens to the network, for what the manager has been told and has ordered. It keeps the rule
 * that a lost cluster's copies are told to stop when it returns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void wire_begin(void);
/* Brings up to date which clusters are lost, and which attempts may be written off for that. */
void wire_note_silences(void);
/* True if the manager has accepted a report from every cluster since then. */
bool wire_has_heard_all_since(int64_t since);
