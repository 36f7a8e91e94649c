-- Times are microseconds since 1970. Columns named `sealed` are encrypted.

CREATE TABLE state (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    -- Rises whenever the set of own cohort speakers changes.
    pool_version BIGINT NOT NULL,
    -- Shows at start-up whether a key is the one that the data was sealed with.
    sealed BLOB NOT NULL
);

CREATE TABLE bundles (
    version TEXT PRIMARY KEY,
    -- The highest is the active bundle. NULL until the bundle is first activated.
    activation BIGINT UNIQUE,
    file BLOB NOT NULL
);

CREATE TABLE speakers (
    id TEXT PRIMARY KEY,
    -- New with each enrolment, so that nothing made from replaced speech is taken for the new.
    enrolment TEXT NOT NULL UNIQUE,
    enrolled_at BIGINT NOT NULL,
    speech_frames BIGINT NOT NULL
);

CREATE TABLE speech (
    speaker TEXT PRIMARY KEY REFERENCES speakers (id) ON DELETE CASCADE,
    sealed BLOB NOT NULL
);

CREATE TABLE voiceprints (
    speaker TEXT NOT NULL REFERENCES speakers (id) ON DELETE CASCADE,
    bundle TEXT NOT NULL REFERENCES bundles (version) ON DELETE CASCADE,
    sealed BLOB NOT NULL,
    PRIMARY KEY (speaker, bundle)
);

CREATE TABLE pool (
    speaker TEXT PRIMARY KEY REFERENCES speakers (id) ON DELETE CASCADE
);

CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    call_id TEXT NOT NULL,
    speaker TEXT,
    decided_at BIGINT NOT NULL,
    reason TEXT NOT NULL,
    wgc DOUBLE PRECISION NOT NULL,
    wac DOUBLE PRECISION NOT NULL,
    log_likelihood_ratio DOUBLE PRECISION NOT NULL,
    threshold DOUBLE PRECISION NOT NULL,
    speech_micros BIGINT NOT NULL,
    audio_micros BIGINT NOT NULL,
    bundle TEXT NOT NULL,
    pool_version BIGINT NOT NULL
);

CREATE INDEX decisions_by_call ON decisions (call_id, id);
