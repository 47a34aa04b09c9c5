-- The cluster that has a job's volumes or finished stages, which it prefers. NULL for none.
ALTER TABLE jobs ADD COLUMN home TEXT;

-- The indexes and stages that unfinished jobs need not run again. They go with the row in jobs.
CREATE TABLE finished_work (
    job_id  INTEGER NOT NULL,
    cluster TEXT NOT NULL, -- the only one on which the work counts, or '' for any
    body    TEXT NOT NULL, -- JSON; see adapters/finished_work.h
    PRIMARY KEY (job_id, cluster)
) WITHOUT ROWID;
