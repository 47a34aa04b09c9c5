#include "common/model/host_ports.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/members.h"

static const char *const protocols[] = {
    [PORT_TCP] = "TCP", [PORT_UDP] = "UDP", [PORT_SCTP] = "SCTP"};

void host_ports_release(struct host_ports *ports)
{
    for (size_t index = 0; index < ports->count; index++)
        free(ports->items[index].address);
    free(ports->items);
    *ports = (struct host_ports){0};
}

static int compare_numbers(const struct host_port *left, const struct host_port *right)
{
    return left->number != right->number ? left->number - right->number
                                         : (int)left->protocol - (int)right->protocol;
}

static int compare_ports(const void *left, const void *right)
{
    const struct host_port *first = left;
    const struct host_port *second = right;
    int order = compare_numbers(first, second);
    return order ? order
                 : strcmp(first->address ? first->address : "",
                          second->address ? second->address : "");
}

static bool has_port(const struct host_ports *ports, const struct host_port *port)
{
    return ports->count > 0 &&
           bsearch(port, ports->items, ports->count, sizeof *port, compare_ports);
}

static void add_port(struct host_ports *ports, const struct host_port *port)
{
    if (ports->count == HOST_PORT_LIMIT || has_port(ports, port))
        return;
    ports->items = memory_resize(ports->items, ports->count + 1, sizeof *port);
    size_t place = ports->count++;
    for (; place > 0 && compare_ports(port, &ports->items[place - 1]) < 0; place--)
        ports->items[place] = ports->items[place - 1];
    ports->items[place] =
        (struct host_port){port->number, port->protocol, text_copy(port->address)};
}

static void add_listed(struct host_ports *ports, const json_t *list, bool on_host_network)
{
    TREE_EACH_ITEM (item, list) {
        int64_t number = tree_integer(item, 0, "hostPort");
        if (number == 0 && on_host_network)
            number = tree_integer(item, 0, "containerPort");
        if (number <= 0 || number > UINT16_MAX)
            continue;
        SCOPED_FREE char *address = member_filled_text(item, "hostIP");
        struct host_port port = {(int32_t)number, PORT_TCP,
                                 text_equal(address, "0.0.0.0") ? NULL : address};
        for (size_t index = 0; index < COUNT_OF(protocols); index++)
            if (text_equal(protocols[index], tree_string(item, "protocol")))
                port.protocol = (enum port_protocol)index;
        add_port(ports, &port);
    }
}

struct host_ports host_ports_of_pod(const json_t *pod_spec)
{
    struct host_ports ports = {0};
    bool on_host_network = tree_is_true(pod_spec, "hostNetwork");
    TREE_EACH_ITEM (container, tree_get(pod_spec, "initContainers"))
        if (text_equal(tree_string(container, "restartPolicy"), "Always"))
            add_listed(&ports, tree_get(container, "ports"), on_host_network);
    TREE_EACH_ITEM (container, tree_get(pod_spec, "containers"))
        add_listed(&ports, tree_get(container, "ports"), on_host_network);
    return ports;
}

void host_ports_add(struct host_ports *ports, const struct host_ports *more)
{
    for (size_t index = 0; index < more->count; index++)
        add_port(ports, &more->items[index]);
}

const struct host_port *host_ports_find_taken(const struct host_ports *wanted,
                                              const struct host_ports *taken)
{
    size_t first = 0;
    for (size_t index = 0; index < wanted->count; index++) {
        const struct host_port *port = &wanted->items[index];
        while (first < taken->count && compare_numbers(&taken->items[first], port) < 0)
            first++;
        if (first == taken->count || compare_numbers(&taken->items[first], port) != 0)
            continue;
        /* Of those with one number, the one for all addresses comes first. */
        if (!port->address || !taken->items[first].address || has_port(taken, port))
            return port;
    }
    return NULL;
}

bool host_ports_include(const struct host_ports *ports, const struct host_ports *part)
{
    for (size_t index = 0; index < part->count; index++)
        if (!has_port(ports, &part->items[index]))
            return false;
    return true;
}

void host_port_describe(const struct host_port *port, struct buffer *text)
{
    buffer_format(text, "%d/%s", port->number, protocols[port->protocol]);
    if (port->address)
        buffer_format(text, " of %s", port->address);
}

json_t *host_ports_encode(const struct host_ports *ports)
{
    json_t *encoded = ports->count > 0 ? json_array() : NULL;
    for (size_t index = 0; index < ports->count; index++) {
        const struct host_port *port = &ports->items[index];
        json_t *item = json_pack("{si}", "hostPort", port->number);
        member_put_text(item, "protocol",
                        port->protocol == PORT_TCP ? NULL : protocols[port->protocol]);
        member_put_text(item, "hostIP", port->address);
        json_array_append_new(encoded, item);
    }
    return encoded;
}

struct host_ports host_ports_decode(const json_t *encoded)
{
    struct host_ports ports = {0};
    add_listed(&ports, encoded, false);
    return ports;
}
