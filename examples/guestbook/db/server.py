"""A database of web servers, over HTTP."""
import hmac
import json
import sqlite3
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from urllib.parse import unquote

db = sqlite3.connect("guestbook.db", isolation_level=None)
settings = dict(db.execute("SELECT name, value FROM settings"))


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        if not hmac.compare_digest(self.headers.get("Authorization", ""), "Bearer " + settings["token"]):
            return self.send_error(401)
        name = unquote(self.path.removeprefix("/servers/"))
        if self.command == "PUT":
            server = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            db.execute("INSERT OR REPLACE INTO servers VALUES (?, ?)", [name, server["address"]])
        elif self.command == "DELETE" and db.execute("DELETE FROM servers WHERE name = ?", [name]).rowcount == 0:
            return self.send_error(404)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(dict(db.execute("SELECT name, address FROM servers ORDER BY name"))).encode())

    do_GET = do_PUT = do_DELETE = serve


TCPServer.allow_reuse_address = True
TCPServer(("", settings["port"]), Handler).serve_forever()
