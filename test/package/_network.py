"""Runs the command in its arguments in a new network namespace, beside two servers on that namespace's loopback.

The DNS server gives 127.0.0.1 for every name. The HTTP server prints the Host of each request, and refuses it.
"""

import fcntl
import http.server
import socket
import socketserver
import struct
import subprocess
import sys
import threading

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
TYPE_A = b"\0\1"


class Names(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        question = query[12 : query.index(b"\0", 12) + 5]
        address = struct.pack("!HHHIH4B", 0xC00C, 1, 1, 60, 4, 127, 0, 0, 1)
        answers = [address] if question[-4:-2] == TYPE_A else []
        header = query[:2] + struct.pack("!5H", 0x8180, 1, len(answers), 0, 0)
        connection.sendto(b"".join([header, question, *answers]), self.client_address)


class Refusal(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(f"reached {self.headers['Host']}", flush=True)
        self.send_error(403)


with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
for server in socketserver.UDPServer(("127.0.0.1", 53), Names), socketserver.TCPServer(("127.0.0.1", 8080), Refusal):
    threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run(sys.argv[1:])
