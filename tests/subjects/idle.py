"""A subject that is alive and never acts, in any of the three roles.

It keeps asking the API server for its version, and logs each answer as a heartbeat. As an
operator it can also serve a webhook that admits everything. As a metrics pipeline it serves the
metrics APIs with nothing in them.
"""

import argparse
import http.client
import json
import os
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

GROUP = "autoscaling.openshift.io"
HEARTBEAT_SECONDS = 0.5


class ApiServer:
    def __init__(self):
        config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
        address = urlsplit(config["clusters"][0]["cluster"]["server"]).netloc
        trust = ssl.create_default_context(cafile="ca.crt")
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.connection = http.client.HTTPSConnection(address, context=trust)
        self.headers = {
            "Authorization": f"Bearer {config['users'][0]['user']['token']}",
            "Content-Type": "application/json",
        }

    def request(self, method, path, body=None):
        self.connection.request(method, path, body and json.dumps(body), self.headers)
        reply = self.connection.getresponse()
        text = reply.read()
        assert reply.status < 300, text


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        match urlsplit(self.path).path.strip("/").split("/"):
            case ["apis", group, version]:
                names = ["nodes", "pods"] if group == "metrics.k8s.io" else []
                resources = [
                    {"name": name, "namespaced": name == "pods", "kind": metrics_kind(name)}
                    | {"verbs": ["get", "list"]}
                    for name in names
                ]
                listing = {"groupVersion": f"{group}/{version}", "resources": resources}
                self.answer(200, {"kind": "APIResourceList", "apiVersion": "v1"} | listing)
            case ["apis", "metrics.k8s.io", version, *_, "nodes" | "pods" as name]:
                kind = f"{metrics_kind(name)}List"
                api_version = f"metrics.k8s.io/{version}"
                self.answer(200, {"kind": kind, "apiVersion": api_version, "items": []})
            case _:
                status = {"status": "Failure", "reason": "NotFound", "code": 404}
                self.answer(404, {"kind": "Status", "apiVersion": "v1"} | status)

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if urlsplit(self.path).path != "/admit":
            return self.answer(404, {})
        response = {"uid": review.pop("request")["uid"], "allowed": True}
        return self.answer(200, review | {"response": response})

    def answer(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def metrics_kind(plural):
    return f"{plural.removesuffix('s').title()}Metrics"


def serve(port):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("tls.crt", "tls.key")
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def register_webhook(api):
    rule = {"apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}
    webhook = {
        "name": f"idle.{GROUP}",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "default", "name": "idle", "path": "/admit"}},
        "sideEffects": "None",
        "rules": [rule],
    }
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    api.request("POST", path, {"metadata": {"name": GROUP}, "webhooks": [webhook]})


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--metrics-port", type=int)
    parser.add_argument("--webhook-port", type=int)
    options, _ = parser.parse_known_args()
    api = ApiServer()
    if port := options.metrics_port or options.webhook_port:
        serve(port)
    if options.webhook_port:
        register_webhook(api)
    while True:
        api.request("GET", "/version")
        print("alive", flush=True)
        time.sleep(HEARTBEAT_SECONDS)


main()
