-- These stay empty unless the manager is attached to a cluster.

-- The records of jobs that have been placed; manager/store/record_table.h explains the columns.
CREATE TABLE records (
    origin_id INTEGER PRIMARY KEY,
    is_due    INTEGER NOT NULL,
    wanted    TEXT, -- JSON
    settled   TEXT  -- JSON
);
CREATE INDEX records_due ON records (origin_id) WHERE is_due;

-- What the cluster last showed of each job; manager/store/link_table.h explains the columns.
CREATE TABLE links (
    resource      TEXT NOT NULL,
    key           TEXT NOT NULL,
    uid           TEXT NOT NULL,
    revision      INTEGER NOT NULL,
    content       TEXT NOT NULL,
    marks         TEXT NOT NULL,
    record        TEXT NOT NULL,
    lingers       INTEGER NOT NULL,
    status        TEXT NOT NULL,
    is_final      INTEGER NOT NULL,
    sent_status   TEXT NOT NULL,
    echoed_status TEXT NOT NULL,
    PRIMARY KEY (resource, key)
) WITHOUT ROWID;
