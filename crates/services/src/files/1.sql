CREATE TABLE files (
    id SERIAL,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    path TEXT NOT NULL,
    size BIGINT NOT NULL,
    untrusted BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    UNIQUE (account, path)
);

-- A file only ever grows at its end.
CREATE TABLE file_parts (
    file BIGINT NOT NULL REFERENCES files ON DELETE CASCADE,
    start BIGINT NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (file, start)
);

CREATE TABLE file_links (
    token TEXT PRIMARY KEY REFERENCES tokens ON DELETE CASCADE,
    file BIGINT NOT NULL REFERENCES files ON DELETE CASCADE,
    -- The file as it was shared. What is added or renamed later is not published.
    path TEXT NOT NULL,
    size BIGINT NOT NULL
);
CREATE INDEX file_links_by_file ON file_links (file);
