-- +goose Up
-- It may hold secrets, so it stays out of the model, which plans show. The data is in base64.
CREATE TABLE user_data (
    model TEXT NOT NULL PRIMARY KEY,
    data  TEXT NOT NULL
);
