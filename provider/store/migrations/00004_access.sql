-- +goose Up
CREATE TABLE authority (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);

CREATE TABLE tokens (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);

CREATE TABLE operators (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);

CREATE TABLE servers (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);

-- The agents that each server hears, apart from its row, which changes far more often.
CREATE TABLE presence (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);

CREATE TABLE agents (
    machine  TEXT NOT NULL PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    stale    TEXT NOT NULL,
    document TEXT NOT NULL
);

CREATE TABLE changes (
    id       BIGINT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);
