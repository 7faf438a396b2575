-- The sealed calls of each day, which is counted from 1970 in UTC.
CREATE TABLE audit_days (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    day BIGINT NOT NULL,
    tool TEXT NOT NULL,
    calls BIGINT NOT NULL,
    by_agents BIGINT NOT NULL,
    PRIMARY KEY (account, day, tool)
) WITHOUT ROWID;

INSERT INTO audit_days SELECT account, time / 86400000, tool, COUNT(*), COUNT(agent) FROM audit
WHERE seq IS NOT NULL AND decision = 'allowed' AND digest IS NOT NULL GROUP BY account, time / 86400000, tool;
