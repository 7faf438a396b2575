CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    sealed BLOB NOT NULL
);

-- One row, once the key has been rotated.
CREATE TABLE signing_key (
    one BIGINT PRIMARY KEY,
    sealed BLOB NOT NULL
);
