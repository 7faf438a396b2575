CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    sealed BLOB NOT NULL
);
