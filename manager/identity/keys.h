/* The values of an identity, in a Secret and in a data folder. Private to this folder. */
#pragma once

#include "common/document/tree.h"

enum key {
    KEY_AUTHORITY_KEY, /* before the certificate, so that a crash never leaves that without it */
    KEY_AUTHORITY,
    KEY_SEALING,
    KEY_WEBHOOK,
    KEY_REPLICA,
    KEY_ADMIN, /* the only one that changes while managers run */
    KEY_COUNT
};

/* A value that is missing is NULL. Start from `SCOPED(keys_release) struct keys keys = {0};`. */
struct keys {
    char *values[KEY_COUNT];
};

void keys_release(struct keys *keys);

/* Fails, naming the entry, unless the Secret has every value and each is sound. */
int keys_decode(const json_t *secret, struct keys *keys, struct error *error);
void keys_encode(const struct keys *keys, json_t *secret);
/* The Secret's name for the first value that differs, the admin's token aside, or NULL. */
const char *keys_difference(const struct keys *left, const struct keys *right);

/* Reads what the folder has, sound or not. */
int keys_load(const char *folder, struct keys *keys, struct error *error);
/* Makes the values that are missing, and checks the others, which are from that folder. */
int keys_complete(const char *folder, struct keys *keys, struct error *error);
/* Gives the folder these values, but for the admin's token, whose file also needs an address. A
 * file that differs is kept under another name. It changes nothing, and fails with ERROR_CONFLICT,
 * if the folder's database needs the keys that it has. */
int keys_adopt(const char *folder, const struct keys *keys, struct error *error);
/* For a solo manager: reads the folder, and stores there the two secrets if it lacks them. Its CA
 * and sealing key are made when they are first needed, as a stand-alone manager's are. */
int keys_prepare_solo(const char *folder, struct keys *keys, struct error *error);
