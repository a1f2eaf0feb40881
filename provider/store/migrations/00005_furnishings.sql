-- +goose Up
CREATE TABLE furnishings (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);
