-- The nodes that the manager holds something against. Times are on the steady clock.
CREATE TABLE standings (
    cluster       TEXT NOT NULL,
    node          TEXT NOT NULL,
    evidence      TEXT NOT NULL, -- JSON: the failures that count against it, oldest first
    suspect_since INTEGER,
    excluded_at   INTEGER,
    excluded_by   TEXT,
    excluded_for  TEXT,          -- the admin's reason
    PRIMARY KEY (cluster, node)
) WITHOUT ROWID;
