#pragma once
enum sabotage { SABOTAGE_NONE };
void sabotage_begin(enum sabotage chosen);
