-- A job's row in objects is written only when a user writes the job. What the manager has said of
-- it since is here, and is laid over that row's body when the job is served.
CREATE TABLE origin_states (
    id      INTEGER PRIMARY KEY, -- objects.id
    state   TEXT NOT NULL,
    cluster TEXT,
    overlay TEXT NOT NULL        -- JSON: a merge patch, but for its status, which is whole
);

-- When objects go. This takes the place of objects.expires_at and objects.ended_at, since setting
-- a column there writes the body again.
CREATE TABLE expiries (
    id         INTEGER PRIMARY KEY, -- objects.id
    is_event   INTEGER NOT NULL,
    expires_at INTEGER,
    ended_at   INTEGER              -- Events and finished jobs: when their retention began
);
INSERT INTO expiries
    SELECT id, subject IS NOT NULL, expires_at, ended_at FROM objects INDEXED BY objects_by_end
    WHERE ended_at IS NOT NULL;
INSERT OR IGNORE INTO expiries
    SELECT id, 0, expires_at, NULL FROM objects INDEXED BY objects_by_expiry
    WHERE expires_at IS NOT NULL;
DROP INDEX objects_by_expiry;
DROP INDEX objects_by_end;
CREATE INDEX expiries_by_expiry ON expiries (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX expiries_by_end ON expiries (is_event, ended_at) WHERE ended_at IS NOT NULL;
