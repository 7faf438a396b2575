-- A record enters it when it is sealed, so that a call's own commit has no further page to write.
CREATE INDEX audit_by_tool ON audit (account, tool, id) WHERE seq IS NOT NULL AND run IS NOT NULL AND decision = 'allowed';
CREATE INDEX audit_denied ON audit (account, id) WHERE decision = 'denied';
