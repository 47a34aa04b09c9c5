/* Making and examining X.509 certificates. All go in and out as PEM text. */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/document/tree.h"

/* A certificate is valid from this long before `now`, for clients whose clocks are behind. */
#define CERTIFICATE_BACKDATING CLOCK_DAY

/* Start from `SCOPED(certificate_release) struct certificate pair = {0};`. */
struct certificate {
    char *certificate;
    char *key;
};

void certificate_release(struct certificate *pair);

/* A self-signed CA with a new P-256 key. */
int certificate_create_authority(const char *common_name, int64_t now, int64_t lifetime,
                                 struct certificate *authority, struct error *error);

/* A server's certificate for `hosts`, an array of distinct DNS names and IP addresses. */
int certificate_issue(const struct certificate *authority, const json_t *hosts, int64_t now,
                      int64_t lifetime, struct certificate *issued, struct error *error);

/* Checks that both halves can be read and belong together. */
int certificate_check_pair(const struct certificate *pair, struct error *error);

/* Checks that at `instant` a client that trusts the CAs in `authorities` would accept `chain`,
 * which is a certificate followed by any intermediates. */
int certificate_verify(const char *chain, const char *authorities, int64_t instant,
                       struct error *error);

/* When the first certificate in the text becomes valid, and expires; 0 if it is unreadable. */
int64_t certificate_start(const char *certificate);
int64_t certificate_expiry(const char *certificate);

/* The certificate's DNS names and IP addresses, in order; empty if it is unreadable. New reference.
 */
json_t *certificate_hosts(const char *certificate);
/* True if a client that dials `host` would find it named, wildcards included. */
bool certificate_covers(const char *certificate, const char *host);
