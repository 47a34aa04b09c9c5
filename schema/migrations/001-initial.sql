-- Times are milliseconds since the Unix epoch. Columns that hold JSON say so.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE tokens (
    digest     TEXT PRIMARY KEY, -- SHA-256, in hex
    role       TEXT NOT NULL,
    subject    TEXT NOT NULL,
    namespaces TEXT NOT NULL,    -- a submitter's, separated by commas
    created_at INTEGER NOT NULL,
    expires_at INTEGER
) WITHOUT ROWID;

-- Who changed what.
CREATE TABLE audit (
    id        INTEGER PRIMARY KEY,
    at        INTEGER NOT NULL,
    user      TEXT NOT NULL,
    token     TEXT NOT NULL, -- the start of tokens.digest
    verb      TEXT NOT NULL,
    resource  TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name      TEXT NOT NULL,
    detail    TEXT NOT NULL
);

-- Every API object.
CREATE TABLE objects (
    id         INTEGER PRIMARY KEY, -- the revision that created it, so never reused
    resource   TEXT NOT NULL,       -- plural.group
    namespace  TEXT NOT NULL,
    name       TEXT NOT NULL,
    subject    TEXT,                -- Events: the name of the object that they are about
    expires_at INTEGER,
    ended_at   INTEGER,             -- Events and finished jobs: when their retention began
    body       TEXT NOT NULL        -- JSON
);
CREATE UNIQUE INDEX objects_by_name ON objects (resource, namespace, name);
CREATE INDEX objects_by_subject ON objects (subject, namespace, name) WHERE subject IS NOT NULL;
CREATE INDEX objects_by_expiry ON objects (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX objects_by_end ON objects (subject IS NOT NULL, ended_at) WHERE ended_at IS NOT NULL;

-- What jobs ask for. Jobs that ask for the same share a row.
CREATE TABLE shapes (
    digest TEXT PRIMARY KEY,
    body   TEXT NOT NULL -- JSON
);

-- Unfinished jobs. The rows are small, so that a start need not read the manifests.
CREATE TABLE jobs (
    id        INTEGER PRIMARY KEY, -- objects.id
    state     TEXT NOT NULL,
    shape     TEXT NOT NULL,       -- shapes.digest
    since     INTEGER NOT NULL,    -- when it last began to wait
    hold      INTEGER NOT NULL,
    attempts  INTEGER NOT NULL,    -- the number of the latest
    retries   INTEGER NOT NULL,
    time_used INTEGER NOT NULL,    -- by attempts that have ended
    avoided   TEXT                 -- JSON: {cluster: {until, count, reason}}
);

-- Attempts outlive their job, so they repeat its names.
CREATE TABLE attempts (
    id             TEXT NOT NULL UNIQUE,
    job_id         INTEGER NOT NULL,
    number         INTEGER NOT NULL,
    api_version    TEXT NOT NULL,
    kind           TEXT NOT NULL,
    namespace      TEXT NOT NULL,
    name           TEXT NOT NULL,
    cluster        TEXT NOT NULL,
    standing_order TEXT NOT NULL,
    progress       TEXT NOT NULL,
    cause          TEXT NOT NULL,    -- why Ferry stopped it
    created        INTEGER NOT NULL, -- its mirror has been seen
    charged        INTEGER NOT NULL,
    start_timeout  INTEGER NOT NULL,
    active_limit   INTEGER,
    placed_at      INTEGER NOT NULL,
    started_at     INTEGER,
    ended_at       INTEGER,
    start_deadline INTEGER,
    end_deadline   INTEGER,
    remove_at      INTEGER,
    due_at         INTEGER,          -- the first of those three that applies
    reason         TEXT NOT NULL,
    message        TEXT NOT NULL,
    placement      TEXT NOT NULL,    -- JSON
    pods           TEXT,             -- JSON, as last reported
    -- JSON, dropped once the attempt has stopped:
    payload        TEXT,             -- the members of its run order
    status         TEXT,             -- of the mirror, as last reported
    status_before  TEXT              -- of the origin, when the attempt began
);
CREATE INDEX attempts_by_job ON attempts (job_id, number);
CREATE INDEX attempts_by_due ON attempts (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX attempts_owed ON attempts (cluster) WHERE charged OR standing_order = 'remove';

-- The ends of failed pods' logs. They go with their job.
CREATE TABLE log_tails (
    id      INTEGER PRIMARY KEY,
    job_id  INTEGER NOT NULL,
    attempt TEXT NOT NULL,
    pod     TEXT NOT NULL,
    report  TEXT NOT NULL, -- JSON: the pod, as its worker reported the failure
    text    TEXT,          -- NULL if the worker could not give it
    UNIQUE (job_id, attempt, pod)
);

-- What ended attempts used; manager/store/usage_table.h explains the columns.
CREATE TABLE usage (
    last_period  INTEGER NOT NULL,
    first_period INTEGER NOT NULL,
    namespace    TEXT NOT NULL,
    queue        TEXT NOT NULL,
    cluster      TEXT NOT NULL,
    flavor       TEXT NOT NULL,
    preempted    INTEGER NOT NULL,
    gpu_first    REAL NOT NULL,
    gpu_each     REAL NOT NULL,
    gpu_last     REAL NOT NULL,
    cpu_first    REAL NOT NULL,
    cpu_each     REAL NOT NULL,
    cpu_last     REAL NOT NULL,
    PRIMARY KEY (last_period, first_period, namespace, queue, cluster, flavor, preempted)
) WITHOUT ROWID;

-- Clusters whose agent has connected.
CREATE TABLE clusters (
    name       TEXT PRIMARY KEY,
    identity   TEXT NOT NULL,
    last_heard INTEGER NOT NULL
) WITHOUT ROWID;
