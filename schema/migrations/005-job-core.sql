-- The object that asked for a job. NULL means the object that has the job's own ID.
ALTER TABLE jobs ADD COLUMN origin_id INTEGER;
ALTER TABLE attempts ADD COLUMN origin_id INTEGER;

-- What holds a job back, besides its hold. Neither is part of its shape, whose members "blocked" and
-- "awaits" mean nothing from here on.
ALTER TABLE jobs ADD COLUMN gate TEXT;            -- why it cannot be sized or mirrored
ALTER TABLE jobs ADD COLUMN awaited_cluster TEXT; -- where it may still be running
UPDATE jobs SET (gate, awaited_cluster) =
    (SELECT CASE WHEN json_extract(body, '$.awaits') IS NULL
                 THEN json_extract(body, '$.blocked') END,
            json_extract(body, '$.awaits')
     FROM shapes WHERE digest = jobs.shape)
    WHERE shape IN (SELECT digest FROM shapes WHERE instr(body, '"blocked":'));

-- The agent's digest of the last report, while a repeat of that report could change nothing.
ALTER TABLE attempts ADD COLUMN report_digest TEXT;
-- While its cluster counts as lost: the date when that was last heard.
ALTER TABLE attempts ADD COLUMN stale_since INTEGER;
-- Whether its cluster has yet to confirm it; see manager/store/attempt_table.h for the values.
ALTER TABLE attempts ADD COLUMN doubt INTEGER NOT NULL DEFAULT 0;
UPDATE attempts SET doubt = 2
    WHERE (SELECT value FROM settings WHERE name = 'restored') = 'under way' AND charged;

-- The members of each charged attempt's run order. A job has one such attempt at most. This takes
-- the place of attempts.payload, which was written again with every report.
CREATE TABLE payloads (
    job_id INTEGER PRIMARY KEY,
    body   TEXT NOT NULL -- JSON
);
INSERT INTO payloads SELECT job_id, payload FROM attempts WHERE charged AND payload IS NOT NULL;
UPDATE attempts SET payload = NULL, stale_since =
    (SELECT 1000 * strftime('%s', json_extract(body, '$.metadata.annotations."ferry.dev/stale-since"'))
     FROM objects WHERE objects.id = attempts.job_id AND instr(body, '"ferry.dev/stale-since"'))
    WHERE charged;

-- Passes over the unfinished jobs that an edit has called for, and that have not ended yet.
CREATE TABLE reviews (
    namespace TEXT PRIMARY KEY, -- '' for all
    reasons   INTEGER NOT NULL  -- bits; see manager/jobs/reviews.h
) WITHOUT ROWID;
