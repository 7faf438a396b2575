CREATE TABLE notes (
    id SERIAL,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    title TEXT NOT NULL,
    untrusted BIGINT NOT NULL,
    created BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX notes_by_account ON notes (account, id);
CREATE SEARCH INDEX note_words ON notes;
