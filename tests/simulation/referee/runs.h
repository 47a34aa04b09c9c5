/* Watches what runs on the worker clusters, for second copies and second runs. */
#pragma once

void runs_watch(int cluster);
