-- No fewer than the rows that an account has in a table. It is made by the first check of that table's limit.
CREATE TABLE row_bounds (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind TEXT NOT NULL,
    bound BIGINT NOT NULL,
    PRIMARY KEY (account, kind)
) WITHOUT ROWID;

CREATE INDEX changes_by_agents ON changes (account, id) WHERE run IS NOT NULL;
