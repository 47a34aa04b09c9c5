#include "manager/store/peek.h"

#include "common/base/text.h"
#include "manager/store/connection.h"

int store_peek_setting(const char *folder, const char *name, char **value, struct error *error)
{
    *value = NULL;
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, folder);
    SCOPED(store_disconnect) struct store store = {0};
    if (store_connect(&store, path, SQLITE_OPEN_READONLY, error) < 0)
        return -1;
    return store_get_setting(&store, name, value, error);
}
