-- Figures in a draft that have no source, as a JSON list.
ALTER TABLE drafts ADD COLUMN untraced TEXT NOT NULL DEFAULT '[]';

-- Items that met a provider's outage go last, so that they cannot hold up the rest.
ALTER TABLE items ADD COLUMN outages BIGINT NOT NULL DEFAULT 0;
DROP INDEX items_due;
CREATE INDEX items_due ON items (job, outages, seq) WHERE due = 1;

-- The run stopped for a cause that only a person can mend, so it is not tried again.
ALTER TABLE batches ADD COLUMN needs_person BIGINT NOT NULL DEFAULT 0;
