/* Listens to the network, for what the manager has been told and has ordered. */
#pragma once

void wire_begin(void);
/* Brings up to date which clusters are lost, and which attempts may be written off for that. */
void wire_note_silences(void);
