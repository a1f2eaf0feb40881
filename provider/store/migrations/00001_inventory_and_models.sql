-- Every migration must run unchanged on SQLite and on PostgreSQL.

-- +goose Up
CREATE TABLE revisions (
    id        INTEGER PRIMARY KEY CHECK (id = 1),
    inventory BIGINT NOT NULL,
    models    BIGINT NOT NULL
);

CREATE TABLE machines (
    name      TEXT NOT NULL PRIMARY KEY,
    overrides TEXT NOT NULL,
    reported  TEXT NOT NULL,
    reports   TEXT NOT NULL DEFAULT '[]'
);

-- The document comes last, so that SQLite need not walk it to reach the rest.
CREATE TABLE models (
    name     TEXT NOT NULL PRIMARY KEY,
    revision BIGINT NOT NULL DEFAULT 0,
    summary  TEXT NOT NULL DEFAULT '',
    document TEXT NOT NULL
);

CREATE TABLE reservations (
    machine TEXT NOT NULL PRIMARY KEY,
    model   TEXT NOT NULL
);

CREATE INDEX reservations_by_model ON reservations (model, machine);
