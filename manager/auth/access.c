#include "manager/auth/access.h"

#include "common/text.h"
#include "manager/auth/tokens.h"
#include "schema/protocol.h"

int access_check(const struct token_row *caller, const struct access *access, struct error *error)
{
    bool agent_route = text_starts_with(access->path, PROTOCOL_PREFIX);
    if (text_equal(caller->role, ROLE_AGENT)) {
        if (agent_route)
            return 0;
        return error_set(error, ERROR_FORBIDDEN,
                         "forbidden: this is the token of the agent of cluster \"%s\", which "
                         "reaches only the routes under " PROTOCOL_PREFIX,
                         caller->subject);
    }
    if (agent_route)
        return error_set(error, ERROR_FORBIDDEN,
                         "forbidden: the routes under " PROTOCOL_PREFIX
                         " need an agent's token; get one with `ferry cluster add`");
    if (text_equal(caller->role, ROLE_ADMIN))
        return 0;
    return error_set(error, ERROR_FORBIDDEN, "forbidden: user \"%s\" has the unknown role \"%s\"",
                     caller->subject, caller->role);
}
