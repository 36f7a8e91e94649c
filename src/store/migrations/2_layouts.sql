-- From this schema on, every sealed value starts with the number of its layout. Versions that cannot read such values
-- do not know this schema either, so they refuse the store instead of taking its values for damaged.

-- Repeats the number in `sealed`, so that outdated voiceprints can be found without reading them all.
ALTER TABLE voiceprints ADD COLUMN layout BIGINT NOT NULL DEFAULT 0;

CREATE INDEX voiceprints_by_layout ON voiceprints (layout);

-- A trainer samples the real speakers often, and must not walk past a load test's to find them.
CREATE INDEX real_speakers_by_enrolment ON speakers (enrolment) WHERE is_synthetic = 0;
CREATE INDEX real_speakers_by_enrolment_time ON speakers (enrolled_at) WHERE is_synthetic = 0;

-- The last measurement of each bundle among the deployment's own speakers. A change to the rise in its thresholds also
-- raises `pool_version`.
CREATE TABLE own_rates (
    bundle TEXT PRIMARY KEY REFERENCES bundles (version) ON DELETE CASCADE,
    -- JSON.
    own_rate TEXT NOT NULL
);

-- The starter bundles that processes have offered. No foreign key: one that was deleted must not come back.
CREATE TABLE starters (
    version TEXT PRIMARY KEY
);
