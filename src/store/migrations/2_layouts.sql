-- From this schema on, every sealed value starts with the number of its layout. Versions that cannot read such values
-- do not know this schema either, so they refuse the store instead of taking its values for damaged.

-- Repeats the number in `sealed`, so that outdated voiceprints can be found without reading them all.
ALTER TABLE voiceprints ADD COLUMN layout BIGINT NOT NULL DEFAULT 0;

CREATE INDEX voiceprints_by_layout ON voiceprints (layout);
