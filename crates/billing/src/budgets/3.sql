CREATE TABLE sharded_usage (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    day TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    -- The agent and those that handed the work to it, with a line break before and after each.
    payers TEXT NOT NULL,
    calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    -- Both are part of input_tokens.
    cache_read_tokens BIGINT NOT NULL DEFAULT 0,
    cache_write_tokens BIGINT NOT NULL DEFAULT 0,
    -- A total is the sum of several rows, so that the steps of one agent do not wait for each other's commits.
    shard BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (account, day, agent, model, payers, shard)
) WITHOUT ROWID;
INSERT INTO sharded_usage SELECT usage.*, 0 FROM usage;
DROP TABLE usage;
ALTER TABLE sharded_usage RENAME TO usage;
