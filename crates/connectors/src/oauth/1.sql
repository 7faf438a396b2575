CREATE TABLE sign_ins (
    -- An account's own row of `servers`, so each account that a server is shared with has its own.
    server TEXT PRIMARY KEY REFERENCES servers ON DELETE CASCADE,
    sealed BLOB NOT NULL,
    -- A hash of the `state` of the link that is open.
    state TEXT UNIQUE
);
