CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind TEXT NOT NULL,
    -- Who waits: a thread's run, or a token that must repeat its call.
    thread TEXT,
    token TEXT,
    -- The call, as its audit record will have it.
    entry TEXT NOT NULL,
    effect TEXT NOT NULL,
    seal TEXT NOT NULL,
    -- A keyed hash of the tool, its seal and the arguments: the one call that a yes is good for.
    fingerprint TEXT NOT NULL,
    reason TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT,
    decision TEXT,
    approver TEXT,
    decided BIGINT,
    spent BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX approvals_pending ON approvals (account, id) WHERE decision IS NULL;
CREATE INDEX approvals_by_expiry ON approvals (expires) WHERE decision IS NULL;
CREATE INDEX approvals_by_thread ON approvals (thread) WHERE thread IS NOT NULL;
CREATE INDEX approvals_by_token ON approvals (token, expires) WHERE token IS NOT NULL;

CREATE TABLE remembered (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    seal TEXT NOT NULL,
    -- Empty for every thread.
    thread TEXT NOT NULL,
    approver TEXT NOT NULL,
    created BIGINT NOT NULL,
    UNIQUE (account, agent, tool, seal, thread)
);
CREATE INDEX remembered_by_thread ON remembered (thread);
