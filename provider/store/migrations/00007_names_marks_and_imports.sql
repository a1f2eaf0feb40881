-- +goose Up
ALTER TABLE furnishings RENAME TO agent_tasks;
ALTER TABLE operators RENAME TO credentials;
ALTER TABLE presence RENAME TO connections;

-- A machine is worked out from its reports as it is read, so their combination is no longer stored.
UPDATE machines SET reports = '[' || reported || ']' WHERE reports = '[]';
ALTER TABLE machines DROP COLUMN reported;
ALTER TABLE machines ADD COLUMN marks TEXT NOT NULL DEFAULT '{}';

CREATE TABLE imports (
    name     TEXT NOT NULL PRIMARY KEY,
    document TEXT NOT NULL
);
