/* The folder of a process backend:
 *
 *   agent.lock, identity.json, machine.json
 *   attempts/ID/order.json, progress.json   see attempt_record.h
 *   attempts/ID/POD.NUMBER/                 see pod_folder.h
 *   trash/                                  what is being deleted */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

#define DATA_FOLDER_ORDER "order.json"

struct data_folder {
    char *path; /* absolute */
    char *attempts;
    char *identity;
    int lock;
    int claim; /* on the identity, among all the agents of this machine */
};

/* Makes the folder if need be, and locks it. Refuses a copy of a folder that another agent is
 * using, or that was last used on another machine. Close it after a failure too. */
int data_folder_open(struct data_folder *folder, const char *path, struct error *error);
void data_folder_close(struct data_folder *folder);

/* The identity in the data folder at `path`, for the caller to free(), or NULL. */
char *data_folder_read_identity(const char *path);

/* Durably makes an empty folder for an attempt. */
int data_folder_add_attempt(const struct data_folder *folder, const char *attempt_path,
                            struct error *error);

/* Takes a folder away in one step, and deletes it in the background, since a job may have filled
 * it. Absence is success. */
int data_folder_discard(const struct data_folder *folder, const char *path, struct error *error);
