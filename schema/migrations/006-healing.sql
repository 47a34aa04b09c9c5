-- manager/lifecycle/lifecycle.h and manager/store/attempt_table.h say what these mean.
ALTER TABLE attempts ADD COLUMN stopped_at INTEGER;
ALTER TABLE attempts ADD COLUMN short_since INTEGER;
ALTER TABLE attempts ADD COLUMN short_set INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN time_lost INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN recoveries_left INTEGER NOT NULL DEFAULT 10;
ALTER TABLE attempts ADD COLUMN verdict INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN incident TEXT; -- JSON
ALTER TABLE attempts ADD COLUMN incident_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN no_more_pods INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN charged_since INTEGER; -- NULL means since placed_at
ALTER TABLE attempts ADD COLUMN resized_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN confirmed_generation INTEGER NOT NULL DEFAULT 0;

ALTER TABLE jobs ADD COLUMN recoveries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN goes_first INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN avoided_nodes TEXT; -- JSON
