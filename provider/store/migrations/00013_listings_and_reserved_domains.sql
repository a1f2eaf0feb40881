-- +goose Up
-- When a source's stored listing began, in nanoseconds. It orders refreshes that overlap, so no backup has it.
ALTER TABLE sources ADD COLUMN listing_began BIGINT NOT NULL DEFAULT 0;

-- The domains that a machine was in when it was reserved. A restore makes the reservations afresh, without these.
ALTER TABLE reservations ADD COLUMN domains TEXT NOT NULL DEFAULT '';
