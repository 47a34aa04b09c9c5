/* The files of a run. They are real, but nothing waits for them to reach a real disk. */
#pragma once

/* Makes a scratch folder the working directory, which keeps its random name out of the account. */
void disk_begin(void);
void disk_end(void);

void disk_write_kubeconfig(const char *path, const char *url, const char *token);
