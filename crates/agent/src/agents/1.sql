-- An account has no row for `assistant` until it is changed.
CREATE TABLE agents (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    profile TEXT NOT NULL,
    PRIMARY KEY (account, name)
);
