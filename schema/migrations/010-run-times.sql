-- What a job's manifest says of its time; 0 where it says nothing.
ALTER TABLE jobs ADD COLUMN declared_time INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN time_limit INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN submitted_at INTEGER; -- NULL means at jobs.since
UPDATE jobs SET submitted_at = (SELECT submitted_at FROM job_usage WHERE job_id = jobs.id)
    WHERE attempts > 0;

-- How long recent attempts ran. They outlive their jobs.
CREATE TABLE lessons (
    id        INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    queue     TEXT NOT NULL, -- the LocalQueue
    ran_for   INTEGER NOT NULL,
    placement TEXT NOT NULL  -- JSON, with no nodes
);
