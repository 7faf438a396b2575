CREATE TABLE replies (
    -- A keyed hash of who asked and under which key.
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    reply TEXT NOT NULL,
    -- None for a run's call: a run can be held for any length of time.
    expires BIGINT
);
CREATE INDEX replies_by_expiry ON replies (expires);
