-- +goose Up
CREATE TABLE profiles (
    name     TEXT NOT NULL PRIMARY KEY,
    owner    TEXT NOT NULL,
    document TEXT NOT NULL
);
