"""A loopback stand-in for Zenodo, GWOSC and GitHub, which can be told to misbehave.

Its paths are those of a mirror: the host's name, then the service's own path. The shapes of its
replies are those that the clients gwosc 0.8.3 and pooch 1.9.0 read.
"""

import hashlib
import json
import math
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

PAGE_SIZE = 20
EVENT_VERSIONS = "/gwosc.org/api/v2/event-versions"


class Server(ThreadingHTTPServer):
    """``faults`` maps a part of a path to what goes wrong in the next requests for it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.records, self.events = {}, defaultdict(dict), []
        self.faults, self.log = {}, []

    def publish(self, record, name, content):
        self.files[f"/zenodo.org/records/{record}/files/{name}"] = content
        self.list(record, name, len(content), hashlib.md5(content).hexdigest())

    def list(self, record, name, size, md5):
        self.records[str(record)][name] = {"key": name, "size": size, "checksum": f"md5:{md5}"}

    def requests(self, part):
        """The Range header of each request whose path has this part."""
        return [ranged for path, ranged in self.log if part in path]

    def page(self, query):
        events = [event for event in self.events if event["catalog"] == query["release"]]
        if query.get("include-default-parameters") != "true":
            events = [event | {"default_parameters": None} for event in events]
        number, pages = int(query.get("page", 1)), max(1, math.ceil(len(events) / PAGE_SIZE))
        following = f"{self.url}{EVENT_VERSIONS}?{urlencode(query | {'page': number + 1})}"
        return {
            "num_pages": pages,
            "next": following if number < pages else None,
            "results": events[(number - 1) * PAGE_SIZE : number * PAGE_SIZE],
        }

    def content(self, path, query):
        record = path.removeprefix("/zenodo.org/api/records/")
        if record in self.records:
            return json.dumps({"files": [*self.records[record].values()]}).encode()
        if path == EVENT_VERSIONS:
            return json.dumps(self.page(query)).encode()
        return self.files.get(path)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        self.send_header("Content-Length", len(body) if length is None else length)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        url, ranged = urlsplit(self.path), self.headers["Range"]
        self.server.log.append((unquote(self.path), ranged))
        due = (f for part, f in self.server.faults.items() if f and part in unquote(self.path))
        fault = next(due, [None]).pop(0)
        body = self.server.content(unquote(url.path), dict(parse_qsl(url.query)))
        if isinstance(fault, int) or body is None:
            return self.reply(fault or 404, Retry_After=0)
        if fault == "wait 7":
            return self.reply(429, Retry_After=7)
        if fault == "hang up":
            return None
        if fault == "corrupt":
            body = body[:-1] + bytes([body[-1] ^ 1])
        if fault == "web page":
            return self.reply(200, b"<html>Down for maintenance</html>")
        start = int(ranged[6:-1]) if ranged and fault != "no ranges" else 0
        sent = {"break": (len(body) - start) // 2, "silence": 0}.get(fault, len(body))
        span = {"Content_Range": f"bytes {start}-{len(body) - 1}/{len(body)}"} if start else {}
        return self.reply(206 if start else 200, body[start:][:sent], len(body) - start, **span)
