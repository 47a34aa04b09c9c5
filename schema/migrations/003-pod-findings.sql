-- What is known of an attempt's pods beyond their list. Each is JSON, or NULL for nothing.

-- Set while the list is not whole: the agent's podCounts, or {} if it gave none.
ALTER TABLE attempts ADD COLUMN pod_counts TEXT;
-- By pod set, how many pods succeeded and were deleted while the gang was still forming.
ALTER TABLE attempts ADD COLUMN pods_collected TEXT;
-- These two are as in the agent protocol.
ALTER TABLE attempts ADD COLUMN first_failure TEXT;
ALTER TABLE attempts ADD COLUMN warnings TEXT;
