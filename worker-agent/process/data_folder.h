/* The folder of a process backend:
 *
 *   agent.lock, identity.json
 *   attempts/ID/order.json, progress.json   see local_attempt.c
 *   attempts/ID/POD.NUMBER/                 see pod_folder.h
 *   trash/                                  what is being deleted */
#pragma once

#include "common/error.h"
#include "common/tree.h"

struct data_folder {
    char *path; /* absolute */
    char *attempts;
    char *identity;
    int lock;
};

/* Makes the folder if need be, and locks it. Close it after a failure too. */
int data_folder_open(struct data_folder *folder, const char *path, struct error *error);
void data_folder_close(struct data_folder *folder);

/* Durably makes an empty folder for an attempt. */
int data_folder_add_attempt(const struct data_folder *folder, const char *attempt_path,
                            struct error *error);

/* Takes a folder away in one step, and deletes it in the background, since a job may have filled
 * it. Absence is success. */
int data_folder_discard(const struct data_folder *folder, const char *path, struct error *error);
