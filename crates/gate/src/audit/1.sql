CREATE TABLE audit (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    id TEXT NOT NULL,
    time BIGINT NOT NULL,
    caller TEXT NOT NULL,
    agent TEXT,
    run TEXT,
    thread TEXT,
    tool TEXT NOT NULL,
    digest TEXT,
    decision TEXT NOT NULL,
    approver TEXT,
    -- What is erased with a thread. A keyed hash of it stays, and `erased` vouches for the erasure.
    arguments TEXT,
    on_behalf_of TEXT,
    reason TEXT,
    content_tag TEXT NOT NULL,
    erased TEXT,
    -- A keyed hash of the columns above, made with the row.
    tag TEXT NOT NULL,
    -- Set when the call ends.
    outcome TEXT,
    duration_ms BIGINT,
    outcome_tag TEXT,
    -- Set when the row is sealed into the chain.
    seq BIGINT,
    link TEXT,
    PRIMARY KEY (account, id)
);
CREATE INDEX audit_by_run ON audit (run, account, id) WHERE run IS NOT NULL;
CREATE INDEX audit_by_thread ON audit (thread, account, id) WHERE thread IS NOT NULL;
CREATE INDEX audit_unsealed ON audit (account, id) WHERE seq IS NULL;
CREATE UNIQUE INDEX audit_chain ON audit (account, seq) WHERE seq IS NOT NULL;

CREATE TABLE audit_heads (
    account TEXT PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    link TEXT NOT NULL,
    tag TEXT NOT NULL
);

-- Where a chain begins whose oldest records were dropped.
CREATE TABLE audit_floors (
    account TEXT PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    link TEXT NOT NULL,
    tag TEXT NOT NULL
);
