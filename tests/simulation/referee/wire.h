/* Listens to the network, for what the manager has been told and has ordered. It keeps the rule
 * that a lost cluster's copies are told to stop when it returns. */
#pragma once

void wire_begin(void);
/* Brings up to date which clusters are lost, and which attempts may be written off for that. */
void wire_note_silences(void);
