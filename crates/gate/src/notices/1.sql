CREATE TABLE notices (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    -- What it is about. There is one notice for each.
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    details TEXT NOT NULL,
    since BIGINT NOT NULL,
    PRIMARY KEY (account, subject)
);
