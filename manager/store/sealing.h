/* Secrets at rest: AES-256-GCM under the key in FOLDER/secrets.key, which is made along with the
 * first Secret. For the files of this folder. */
#pragma once

#include "common/base/buffer.h"
#include "manager/store/object_table.h"

struct sealing;

/* Fails if the store holds Secrets that the folder's key does not open. */
int sealing_open(struct store *store, const char *folder, struct error *error);
/* Accepts NULL. */
void sealing_destroy(struct sealing *sealing);

/* True for the resources whose rows are sealed. */
bool sealing_covers(const char *resource);

/* The row's text, encrypted and tied to its namespace and name, for the caller to free(). */
char *sealing_encrypt(struct store *store, const struct object_row *row, struct error *error);
/* The way back, into an empty buffer. */
int sealing_decrypt(const struct store *store, const struct object_row *row, struct buffer *plain,
                    struct error *error);
