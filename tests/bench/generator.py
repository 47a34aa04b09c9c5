"""Drives the load generator, load.c."""

import json
import subprocess

from harness import ferry_binary, url


def stream(items, count, **options):
    """`count` objects, made from `items` in turn. load.c explains the marks and the options."""
    requests = [{"path": url(item, collection=True), "body": item} for item in items]
    return {"requests": requests, "count": count, **options}


def load(kubeconfig, *streams, connections=64):
    command = [ferry_binary().parent / "tests/bench/bench_load", kubeconfig, str(connections)]
    result = subprocess.run(
        command, input=json.dumps(streams).encode(), stdout=subprocess.PIPE, check=True
    )
    return json.loads(result.stdout)
