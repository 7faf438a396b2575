CREATE TABLE rooms (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    profile TEXT NOT NULL,
    PRIMARY KEY (account, name)
);
