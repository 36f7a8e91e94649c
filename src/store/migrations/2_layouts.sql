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

-- The fingerprint of an accepted call that is still open, a second at a time. Its end joins them to `fingerprints`.
CREATE TABLE fingerprint_pieces (
    speaker TEXT NOT NULL REFERENCES speakers (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (speaker, id)
);

-- 1 until a registered call's audio has come, or its watchers have been told that it has not.
ALTER TABLE phone_calls ADD COLUMN awaits_audio BIGINT NOT NULL DEFAULT 0;

-- When a trainer last erased what was due. A clock that is far past this has leapt.
CREATE TABLE sweeps (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    swept_at BIGINT NOT NULL
);

INSERT INTO sweeps SELECT 1, made_at FROM audit ORDER BY id DESC LIMIT 1;

-- Readiness checks write here, since only a real write shows that the disk has room.
CREATE TABLE probes (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    filler BYTEA NOT NULL
);

-- The voices of agents and prompts. The columns are those of `fraudsters`.
CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    enrolment TEXT NOT NULL UNIQUE,
    added_at BIGINT NOT NULL,
    speech_frames BIGINT NOT NULL,
    key_id TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    voiceprint BYTEA NOT NULL,
    speech BYTEA NOT NULL
);

-- Who acted: a key's name, their certificate's subject, and their note.
ALTER TABLE audit ADD COLUMN actor TEXT;
ALTER TABLE audit ADD COLUMN certificate TEXT;
ALTER TABLE audit ADD COLUMN note TEXT;
-- JSON, for a decision: what it was made under.
ALTER TABLE audit ADD COLUMN context TEXT;
-- For a decision or an alert: its place in the feed, or 0 until it has been given one.
ALTER TABLE audit ADD COLUMN feed_position BIGINT;

CREATE INDEX audit_by_feed_position ON audit (feed_position, id) WHERE feed_position IS NOT NULL;

CREATE TABLE feed (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    last_position BIGINT NOT NULL,
    -- Events up to here have been queued for the webhook. NULL until a process has had one.
    queued_position BIGINT
);

INSERT INTO feed VALUES (1, 0, NULL);

-- Events that the webhook's receiver has not yet taken.
CREATE TABLE deliveries (
    event TEXT PRIMARY KEY REFERENCES audit (id) ON DELETE CASCADE,
    due_at BIGINT NOT NULL,
    tries BIGINT NOT NULL
);

CREATE INDEX deliveries_by_time ON deliveries (due_at, event);

-- The speakers of the joint claim that an attempt was made under, one to a line. `phone_calls.speaker` may hold several too.
ALTER TABLE attempts ADD COLUMN holders TEXT;

-- JSON: the further checks that the call has been asked for.
ALTER TABLE phone_calls ADD COLUMN checks TEXT NOT NULL DEFAULT '[]';
