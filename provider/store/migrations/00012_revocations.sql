-- +goose Up
-- What has been locked out, so that a restore does not let it back in. Nothing else reads it.
CREATE TABLE revocations (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);
