/* The tie between a manager's data and the one cluster that it belongs to. A cluster is named by
 * its identity; see UPSTREAM_IDENTITY_PATH. */
#pragma once

#include "manager/objects/objects.h"

/* Not empty while a stand-alone manager's data is being moved to a cluster. */
#define TIE_SETTING_MOVING "moving"

/* Gives the caller the identity to free(), or NULL if the data is tied to no cluster. */
int tie_read(struct store *store, char **cluster, struct error *error);
/* In the open transaction, and whatever the data holds. */
int tie_write(struct store *store, const char *cluster, struct error *error);

/* Each check also refuses data that is being moved. */

/* For a stand-alone manager, and for one that is offline. */
int tie_check_absent(struct store *store, struct error *error);
int tie_check_present(struct store *store, struct error *error);
/* Ties data that has never been used, and refuses all that is not this cluster's. `server` is for
 * the error. */
int tie_ensure(struct store *store, struct objects *objects, const char *cluster,
               const char *server, struct error *error);
/* The same check, for a folder that is not open or locked. It ties nothing. A database that cannot
 * be read passes if `may_rebuild`. */
int tie_check_folder(struct event_base *loop, const char *folder, const char *cluster,
                     const char *server, bool may_rebuild, struct error *error);
