-- What each job that has been placed has used; manager/store/job_usage_table.h explains the columns.
CREATE TABLE job_usage (
    job_id       INTEGER PRIMARY KEY,
    kind         TEXT NOT NULL,
    namespace    TEXT NOT NULL,
    name         TEXT NOT NULL,
    queue        TEXT NOT NULL,
    submitted_at INTEGER NOT NULL,
    changed_at   INTEGER NOT NULL,
    outcome      TEXT,
    attempt      TEXT,
    attempts     INTEGER NOT NULL,
    starting     INTEGER NOT NULL DEFAULT 0,
    running      INTEGER NOT NULL DEFAULT 0,
    lost         INTEGER NOT NULL DEFAULT 0,
    gpu          REAL NOT NULL DEFAULT 0,
    cpu          REAL NOT NULL DEFAULT 0
);
CREATE INDEX job_usage_by_end ON job_usage (changed_at)
    WHERE outcome IS NOT NULL AND attempt IS NULL;

-- Jobs that are under way get their rows from their attempts, whose charges have never changed.
INSERT INTO job_usage (job_id, kind, namespace, name, queue, submitted_at, changed_at, outcome,
                       attempt, attempts)
    SELECT job_id, kind, namespace, name, coalesce(json_extract(placement, '$.clusterQueue'), ''),
           coalesce((SELECT 1000 * strftime('%s', json_extract(body, '$.metadata.creationTimestamp'))
                     FROM objects WHERE objects.id = job_id), placed_at),
           placed_at,
           CASE WHEN job_id IN (SELECT id FROM jobs) THEN NULL
                WHEN progress IN ('Succeeded', 'Failed') THEN progress ELSE 'Deleted' END,
           CASE WHEN charged THEN id END, max(number)
    FROM attempts
    WHERE job_id IN (SELECT id FROM jobs WHERE attempts > 0
                     UNION SELECT job_id FROM attempts WHERE charged)
    GROUP BY job_id;
UPDATE job_usage SET (starting, running) =
    (SELECT coalesce(sum(min(coalesce(started_at, ended_at), ended_at) - placed_at), 0),
            coalesce(sum(max(ended_at - started_at, 0)), 0)
     FROM attempts WHERE attempts.job_id = job_usage.job_id AND NOT charged);
UPDATE job_usage SET (gpu, cpu) =
    (SELECT total(amount * (resource LIKE '%/gpu')), total(amount * (resource = 'cpu'))
     FROM (SELECT request.key AS resource,
                  (ended_at - placed_at) * json_extract(pod_set.value, '$.count')
                  * CAST(request.value AS REAL)
                  * CASE substr(request.value, -1) WHEN 'm' THEN 0.001 WHEN 'k' THEN 1000 ELSE 1 END
                      AS amount
           FROM attempts, json_each(placement, '$.podSets') AS pod_set,
                json_each(pod_set.value, '$.requests') AS request
           WHERE attempts.job_id = job_usage.job_id AND NOT charged));
