CREATE INDEX calendar_series ON calendar_events (account) WHERE repeats = 1;
