-- +goose Up
CREATE TABLE profiles (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);
