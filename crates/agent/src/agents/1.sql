-- An account has no row for `assistant` until it is changed.
CREATE TABLE agents (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    profile TEXT NOT NULL,
    PRIMARY KEY (account, name)
);

-- Agents that MCP clients are offered as tools.
CREATE TABLE enrolments (
    account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    tool_name TEXT NOT NULL,
    agent TEXT NOT NULL,
    description TEXT NOT NULL,
    PRIMARY KEY (account, tool_name)
);
