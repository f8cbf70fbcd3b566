from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Orders(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        sender = unquote(self.headers["X-Sealwire-Sender"])
        item = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{sender} ordered {item}\n".encode())


server = ThreadingHTTPServer(("127.0.0.1", 3000), Orders)
print("listening", flush=True)
server.serve_forever()
