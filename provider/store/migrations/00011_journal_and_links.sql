-- +goose Up
-- What each transaction touched, so that a running berth reads only that again. base names the revisions that it started from.
CREATE TABLE journal (
    id       BIGINT NOT NULL PRIMARY KEY,
    base     TEXT NOT NULL UNIQUE,
    document TEXT NOT NULL
);

-- These two follow from the machines, and let a command read just some of them.
CREATE TABLE machine_links (
    link    TEXT NOT NULL,
    machine TEXT NOT NULL,
    PRIMARY KEY (link, machine)
);

CREATE TABLE census (
    traits   TEXT NOT NULL PRIMARY KEY,
    machines BIGINT NOT NULL
);

-- A state without this row is not completely made, so berth goes on to fill them.
DELETE FROM revisions;
