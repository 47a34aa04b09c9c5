"""Writes the output of run.sh into the marked tables of docs/performance.md.

    python3 tests/bench/tables.py results.jsonl

Where a benchmark comes twice, the later line counts. A cell with no result keeps what it had.
"""

import json
import re
import statistics
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/performance.md"
MISSING = "not measured"
WAIT = "{wait_manager_ms} ms ({wait_wall_ms} ms)"

# A row is a label, the path to a result, and a cell in which braces hold paths from there.
COMPARED = {
    "speed": [
        ("Whole lives a second", "lives.BUILD", "{jobs_per_s}"),
        ("CPU per life: the manager", "lives.BUILD", "{manager_cpu_ms_per_job} ms"),
        (
            "CPU per life: the agents; the load",
            "lives.BUILD",
            "{agent_cpu_ms_per_job} ms; {load_cpu_ms_per_job} ms",
        ),
        (
            "The manager's CPU per life with 200 idle selector watches, against none",
            "selector_watches.BUILD",
            "{cpu_ratio} times",
        ),
        (
            "CPU for a submit with 20,000 differing jobs waiting, against none",
            "differing.BUILD",
            "{submit_ratio} times",
        ),
        (
            "An attached burst's rate; its CPU per job, against the forwarder's",
            "attached.BUILD_against_the_forwarder",
            "{rate} times; {cpu} times",
        ),
    ],
    "waits": [
        ("With 50,000 waiting, a ConfigMap is relabelled", "edits.BUILD.relabel_config_map", WAIT),
        ("A LimitRange is added or removed", "edits.BUILD.add_limit_range", WAIT),
        ("A training runtime is edited", "edits.BUILD.edit_runtime", WAIT),
        ("A cluster's overrides are edited", "edits.BUILD.edit_overrides", WAIT),
        ("The disk is full", "edits.BUILD.fill_disk", WAIT),
        ("20,000 differing jobs are submitted", "differing.BUILD.filling", WAIT),
        ("An agent returns to 20,000 jobs of 15 KB", "busy_cluster.BUILD.agent_returns", WAIT),
        ("It returns and reads slowly", "busy_cluster.BUILD.agent_reads_slowly", WAIT),
        ("Its cluster is forgotten", "busy_cluster.BUILD.forget", WAIT),
        ("A submitter opens 4,095 log followers", "log_followers.BUILD", WAIT),
        ("200 lists come at once", "lists.BUILD", WAIT),
        ("200 selector watches match nothing", "selector_watches.BUILD.watched", WAIT),
        ("4,000 pods start under a watch", "large_jobs.BUILD.pod_burst", WAIT),
        ("A gang of 5,000 pods follows a pod list", "large_jobs.BUILD.gang_after_list", WAIT),
        ("1,000 affinity terms meet 5,000 nodes", "large_jobs.BUILD.affinity_terms", WAIT),
        ("It attaches to a cluster with 3,000 of Kueue's jobs", "others_jobs.BUILD", WAIT),
    ],
}
AVOIDANCE = {
    "bad nodes": [
        (label, "bad_nodes.BUILD", f"{{{key}}}")
        for key, label in {
            "failed_gang_attempts": "Failed attempts of large gangs",
            "failed_attempts_of_sound_gangs": "Of those, the gang had no bug",
            "failed_attempts_of_sound_small_jobs": "Failed attempts of small jobs with no bug",
            "bad_nodes_suspected": "Bad nodes that were ever suspect, of 10",
            "sound_nodes_suspected": "Sound nodes that were ever suspect, of 990",
        }.items()
    ]
}
ALONE = {
    "size": [
        (
            "The manager's peak memory with a million waiting",
            "million.waiting",
            "{manager_peak_mib} MiB",
        ),
        (
            "CPU for a submit with none waiting; with a million",
            "million.waiting.submit_cpu_ms",
            "{with_none} ms; {with_all} ms",
        ),
        ("`get` of one job; `why`", "million.reading", "{get_ms} ms; {why_ms} ms"),
        ("Peak memory with 100,000 running as well", "million", "{manager_peak_mib} MiB"),
        ("The longest wait while every agent reconnects", "million.reconnect_agents", WAIT),
        ("The longest wait after a runtime is edited", "million.edit_runtime", WAIT),
        (
            "After `kill -9`: serving; an earlier job placed and Running",
            "million.restart",
            "{serving_s} s; {old_job_running_s} s",
        ),
        ("The data folder", "million", "{folder_mib} MiB"),
        (
            "Migrating a million waiting jobs from 0.1.0: time; peak memory",
            "migration.whole",
            "{seconds} s; {manager_peak_mib} MiB",
        ),
        (
            "That folder before the migration; at its largest",
            "migration",
            "{folder_mib} MiB; {whole.folder_peak_mib} MiB",
        ),
    ],
    "failover": [
        *(
            (
                label,
                "failover",
                f"{{{fault}.accepted_s}} s; {{{fault}.running_s}} s ({{longest_s.{fault}}} s)",
            )
            for fault, label in {
                "terminate": "The leader gets SIGTERM, and hands over",
                "kill": "The leader gets `kill -9`",
                "pause": "The leader hangs (SIGSTOP)",
                "lose_disks": "Both replicas are killed, and start with empty folders",
            }.items()
        )
    ],
    "replicas": [
        (
            "`attached`: a burst's rate; its CPU per job, against the forwarder's",
            "attached.replicas_against_the_forwarder",
            "{rate} times; {cpu} times",
        ),
        (
            "Writes a job in that burst, by everyone on all three clusters",
            "attached.replicas",
            "{writes_per_job}",
        ),
        (
            "`attached_writes`: the manager's writes for a job that ends at once",
            "attached_writes",
            "{short.all}",
        ),
        (
            "For one that runs for a while; for one that first waits as well",
            "attached_writes",
            "{running.all}; {waiting_then_running.all}",
        ),
        (
            "When idle: writes of Leases a second; other writes; CPU of both replicas",
            "attached_writes",
            "{idle_lease_writes_per_s}; {idle_writes}; {idle_cpu_percent}% of a core",
        ),
    ],
    "extras": [
        (
            "`restart_alone`: serving; placing after `kill -9`, with only 100,000 running",
            "restart_alone",
            "{serving_s} s; {old_job_running_s} s",
        ),
        (
            "`search`: the dashboard's first page of 100,000 jobs; a name that matches none",
            "search",
            "{first_page_ms} ms; {missing_name_ms} ms",
        ),
        (
            "`growth`: CPU per life with 3,000 jobs, 100 queues and 4 clusters of 500 nodes",
            "growth.base",
            "{manager_cpu_ms_per_job} ms",
        ),
        (
            "The same with ten times the jobs; queues; clusters; nodes",
            "growth",
            "; ".join(
                f"{{{name}.manager_cpu_ms_per_job}} ms"
                for name in ("jobs", "queues", "clusters", "nodes")
            ),
        ),
        (
            "`scenario`: the time for all 15,000 jobs; quota spent on runs that finished",
            "scenario",
            "{seconds} s; {quota_useful_percent}%",
        ),
        (
            "`attached_paced`: submit to start; finish to origin, median at 1 job/s",
            "attached_paced.today",
            "{submit_to_start_ms.p50} ms; {finish_to_origin_ms.p50} ms",
        ),
        (
            "`agent_memory`: a Kubernetes agent's peak with 5,000 nodes and 20,000 pods",
            "agent_memory",
            "{agent_peak_mib} MiB",
        ),
    ],
}


def look_up(result, keys):
    """A list holds rounds, and gives their median."""
    if isinstance(result, list):
        return statistics.median(look_up(each, keys) for each in result)
    return look_up(result[keys[0]], keys[1:]) if keys else result


def cell(results, path, text, otherwise):
    def figure(match):
        number = look_up(results, f"{path}.{match[1]}".split("."))
        return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"

    try:
        return re.sub(r"\{(.*?)\}", figure, text)
    except (KeyError, TypeError):
        return otherwise


def table(results, rows, columns, old_table):
    split = (line.strip("|").split(" | ") for line in old_table.splitlines())
    old = {label.strip(): [text.strip() for text in cells] for label, *cells in split}
    lines = [["", *columns.values()], ["---"] * (len(columns) + 1)]
    for label, path, text in rows:
        kept = zip(columns, old.get(label, [MISSING] * len(columns)), strict=True)
        lines.append([label, *(cell(results, path.replace("BUILD", b), text, k) for b, k in kept)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main():
    results, page = {}, PAGE.read_text()
    for line in Path(sys.argv[1]).read_text().splitlines():
        results |= json.loads(line)
    both = {"release": "Release 0.1.0", "today": "This version"}
    settings = {"not_avoiding": "Avoidance off", "avoiding": "Avoidance on"}
    for tables, columns in ((COMPARED, both), (AVOIDANCE, settings), (ALONE, {"today": "Result"})):
        for name, rows in tables.items():
            before, mark, rest = page.partition(f"<!-- results: {name} -->\n")
            old, end, after = rest.partition("<!-- end -->")
            page = f"{before}{mark}\n{table(results, rows, columns, old)}\n{end}{after}"
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
