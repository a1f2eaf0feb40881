"""Makes the database, and gives as an output the token that its clients must show."""
import os
import secrets
import sqlite3

with sqlite3.connect(f"/opt/{os.environ['service']}/guestbook.db") as db:
    db.execute("CREATE TABLE IF NOT EXISTS settings (name PRIMARY KEY, value)")
    db.execute("CREATE TABLE IF NOT EXISTS servers (name PRIMARY KEY, address)")
    db.execute("INSERT OR REPLACE INTO settings VALUES ('port', ?)", [int(os.environ["port"])])
    # A step may be repeated, so the token is made only once.
    db.execute("INSERT OR IGNORE INTO settings VALUES ('token', ?)", [secrets.token_hex()])
    (token,) = db.execute("SELECT value FROM settings WHERE name = 'token'").fetchone()

with open(os.environ["BERTH_OUTPUTS"], "a") as outputs:
    print(f"token={token}", file=outputs)
