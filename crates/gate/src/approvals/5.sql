-- The audit record of the call, if the question is whether that took effect.
ALTER TABLE approvals ADD COLUMN record TEXT;
