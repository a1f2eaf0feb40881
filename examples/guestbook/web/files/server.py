"""A page that lists the web servers which the database knows."""
import json
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from urllib.request import Request, urlopen

with open("settings", encoding="utf-8") as settings:
    port, db_url, db_token, title = settings.read().split("\n", 3)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        servers = json.load(urlopen(Request(db_url + "/servers/", headers={"Authorization": "Bearer " + db_token})))
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{title}, served by {' '.join(servers)}\n".encode())


TCPServer.allow_reuse_address = True
TCPServer(("", int(port)), Handler).serve_forever()
