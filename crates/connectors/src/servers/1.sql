CREATE TABLE servers (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- Set if this is an account's share of an admin's server, which then has the launch and the listings.
    shared_from TEXT REFERENCES servers ON DELETE CASCADE,
    sealed_launch BLOB NOT NULL,
    -- JSON: what a call needs, and what only a person does.
    state TEXT NOT NULL,
    listings TEXT NOT NULL,
    UNIQUE (account, name)
);
CREATE INDEX servers_by_host ON servers (shared_from) WHERE shared_from IS NOT NULL;
