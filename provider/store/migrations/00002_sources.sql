-- +goose Up
-- The key stays out of the document, so that nothing which shows a source can show it.
CREATE TABLE sources (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL,
    secret   TEXT NOT NULL
);
