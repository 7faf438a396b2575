-- What each capped tool has been used for on its latest day.
CREATE TABLE tallies (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    tool TEXT NOT NULL,
    day TEXT NOT NULL,
    calls BIGINT NOT NULL,
    millionths BIGINT NOT NULL,
    PRIMARY KEY (account, tool)
);
