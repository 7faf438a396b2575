CREATE TABLE tasks (
    id SERIAL,
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    title TEXT NOT NULL,
    -- A day, or an instant in UTC.
    due TEXT,
    done BIGINT,
    untrusted BIGINT NOT NULL,
    -- Orders its list: when it is due or, negated, when it was done.
    place BIGINT NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX tasks_in_order ON tasks (account, place, id);
