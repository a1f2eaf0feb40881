-- +goose Up
-- A model's lifecycle operations. They may hold secrets, so they stay out of the model, which plans show.
CREATE TABLE runbooks (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);

-- Their files are apart, since every plan reads the runbook and only a client that runs it needs them.
CREATE TABLE runbook_files (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);

CREATE TABLE steps (
    name     TEXT NOT NULL PRIMARY KEY,
    model    TEXT NOT NULL,
    document TEXT NOT NULL
);

CREATE INDEX steps_by_model ON steps (model);
