CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    alive_until BIGINT NOT NULL
);

CREATE TABLE jobs (
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    account TEXT NOT NULL,
    -- Who holds the lease, and the number that it must show. No node: the job is held.
    node TEXT,
    fence BIGINT NOT NULL,
    -- From when a sweep asks whether anyone is at work on it.
    check_at BIGINT,
    -- It was queued again while leased, so it runs once more.
    again BIGINT NOT NULL DEFAULT 0,
    -- Times that it was taken up again since it last made progress.
    restarts BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, subject)
);
