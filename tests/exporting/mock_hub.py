"""As much of the Hugging Face Hub's HTTP interface as an upload uses, on a loopback port."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_not_a_real_token_0123456789"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.do_POST()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.route(self.path.split("?")[0].strip("/").split("/"), body)
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def route(self, path, body):
        hub = self.server
        if self.command == "PUT":
            hub.blobs[path[-1]] = body
            return 200, {}
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"error": f"Invalid credentials: {self.headers.get('Authorization')}"}
        if path == ["api", "validate-yaml"]:
            return 200, {}
        if path == ["api", "repos", "create"]:
            asked = json.loads(body)
            name = f"{asked.get('organization') or 'me'}/{asked['name']}"
            status = 409 if name in hub.repositories else 200
            private = asked.get("private") or asked.get("visibility") == "private"
            hub.repositories.setdefault(name, {"private": private, "files": {}})
            return status, {"url": f"{hub.url}/{name}"}
        if path[-2:] == ["objects", "batch"]:
            objects = json.loads(body)["objects"]
            actions = [{"actions": {"upload": {"href": f"{hub.url}/blobs/{entry['oid']}"}}} for entry in objects]
            return 200, {"transfer": "basic", "objects": [a | b for a, b in zip(objects, actions, strict=True)]}
        name = "/".join(path[2:4])
        repository = hub.repositories[name]
        if path[4:5] == ["preupload"]:  # like the real one, it wants weights as large files
            paths = [file["path"] for file in json.loads(body)["files"]]
            modes = [{"path": p, "uploadMode": "regular" if p.endswith(".md") else "lfs"} for p in paths]
            return 200, {"files": [mode | {"shouldIgnore": False} for mode in modes]}
        if path[4:5] == ["commit"]:
            for file in (json.loads(line)["value"] for line in body.splitlines()[1:]):
                repository["files"][file["path"]] = hub.blobs.get(file.get("oid")) or base64.b64decode(file["content"])
            return 200, {"commitUrl": f"{hub.url}/{name}/commit/1", "commitOid": "1"}
        siblings = [{"rfilename": file} for file in [".gitattributes", *repository["files"]]]
        return 200, {"id": name, "private": repository["private"], "siblings": siblings}

    do_PUT = do_POST


@contextmanager
def mock_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.url, hub.repositories, hub.blobs = f"http://127.0.0.1:{hub.server_port}", {}, {}
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
