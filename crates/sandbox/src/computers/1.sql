CREATE TABLE computers (
    -- Its name in the folder `computers` of each node's data folder.
    folder TEXT PRIMARY KEY,
    -- Null once it is reset or its account is erased. Each node then deletes the folder.
    account TEXT UNIQUE REFERENCES accounts ON DELETE SET NULL,
    -- A marked run or the network may have written to it.
    untrusted BIGINT NOT NULL DEFAULT 0,
    -- How often it was stopped.
    stops BIGINT NOT NULL DEFAULT 0
);
