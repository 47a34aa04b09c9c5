-- What each job asked for, so that its history can be played again. The shape is NULL for a job that
-- ended before this was kept, and a time is 0 where the job gave none.
ALTER TABLE job_usage ADD COLUMN shape TEXT;
ALTER TABLE job_usage ADD COLUMN declared_time INTEGER NOT NULL DEFAULT 0;
ALTER TABLE job_usage ADD COLUMN time_limit INTEGER NOT NULL DEFAULT 0;
CREATE INDEX job_usage_by_shape ON job_usage (shape) WHERE shape IS NOT NULL;

-- Copies from the table of shapes, which last as long as a row of job_usage names them.
CREATE TABLE usage_shapes (
    digest TEXT PRIMARY KEY,
    body   TEXT NOT NULL -- JSON
);
CREATE TRIGGER usage_shapes_pruning AFTER DELETE ON job_usage BEGIN
    DELETE FROM usage_shapes
        WHERE digest = old.shape AND NOT EXISTS (SELECT 1 FROM job_usage WHERE shape = old.shape);
END;

UPDATE job_usage SET shape = (SELECT shape FROM jobs WHERE id = job_id)
    WHERE job_id IN (SELECT id FROM jobs);
INSERT INTO usage_shapes SELECT digest, body FROM shapes
    WHERE digest IN (SELECT shape FROM job_usage WHERE shape IS NOT NULL);
