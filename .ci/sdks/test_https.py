"""`record` in front of an HTTPS server on loopback, whose certificate is made for the test."""

import http.server
import json
import os
import ssl
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path
from unittest import mock

import openai

from servers import listening

REPLY = {"choices": [{"message": {"role": "assistant", "content": "Sealed."}, "finish_reason": "stop"}]}


class Provider(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps(REPLY).encode()
        self.send_response_only(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Https(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.certify("server"))
        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Provider))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        self.url = f"https://127.0.0.1:{server.server_port}/v1"

    def certify(self, name):
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name}".split()
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
        return certificate, key

    def ask(self, trusted):
        with (
            mock.patch.dict(os.environ, SSL_CERT_FILE=str(trusted)),
            listening("record", "--upstream", self.url, "--out", self.folder / "traces") as proxy,
            openai.OpenAI(base_url=f"{proxy}/v1", api_key="none", max_retries=0) as client,
        ):
            reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hello"}])
        return reply.choices[0].message.content

    def test_a_trusted_upstream_is_recorded(self):
        self.assertEqual(self.ask(self.folder / "server.pem"), "Sealed.")
        self.assertIn("Sealed.", (self.folder / "traces/recording1.json").read_text())

    def test_an_untrusted_upstream_is_refused(self):
        with self.assertRaisesRegex(openai.InternalServerError, "invalid peer certificate"):
            self.ask(self.certify("other")[0])
