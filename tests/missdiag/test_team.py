"""The set-up of docs/dashboard.md, with a real nginx on loopback."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from missdiag.server import _listens, serving
from missdiag_core.errors import MissDiagError
from tests.missdiag.conftest import CHROMIUM, FLAGS, NO_ANIMATION
from tests.support.browsing import download, settled
from tests.support.data import REPOSITORY
from tests.support.processes import dashboard, free_port, wait_for

DOC = (REPOSITORY / "docs" / "dashboard.md").read_text(encoding="utf-8")
NAME, OTHER = re.search(r"--allow-host (\S+)", DOC)[1], "other.example.org"
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@pytest.fixture(scope="module")
def shared(swept, tmp_path_factory):
    """The address of a dashboard that allows `NAME`, whose user's own Streamlit settings would let anyone in."""
    own = {"STREAMLIT_SERVER_ENABLE_CORS": "false", "STREAMLIT_SERVER_ALLOWED_HOSTS": "*"}
    own["MISSDIAG_PINS"] = str(tmp_path_factory.mktemp("pins") / "pins.json")
    with dashboard("dashboard", swept, "--allow-host", NAME.title(), env=os.environ | own) as (address, process):
        assert "no password of its own" in process.stderr.readline()
        yield address


@contextmanager
def nginx(folder, address):
    """Gives two ports: the manual's server, and the same under a path. Only folders and ports are changed."""
    certificate = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout missdiag.key -out missdiag.crt"
    subprocess.run(["openssl", "req", *certificate.split(), "-subj", f"/CN={NAME}"], cwd=folder, check=True)
    adding = re.search(r"^echo .*", DOC, re.MULTILINE)[0].replace("/etc/nginx", str(folder))
    subprocess.run(adding.replace("passwd -6", "passwd -6 secret"), shell=True, check=True)
    server = re.search(r"```nginx\n(.*?)```", DOC, re.DOTALL)[1]
    server = server.replace("/etc/nginx", str(folder)).replace("http://127.0.0.1:8501", address)
    servers = {free_port(): server, free_port(): server.replace("location /", re.search("`(location .*?)`", DOC)[1])}
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        + "".join(text.replace("listen 443", f"listen 127.0.0.1:{port}") for port, text in servers.items())
        + "}"
    )
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: process.poll() is not None or all(map(_listens, servers)))
            assert process.poll() is None
            yield servers
        finally:
            process.terminate()


OPENS = """path => new Promise((done) => {
    const stream = new WebSocket(`wss://${location.host}${path}_stcore/stream`);
    stream.onopen = () => done(true);
    stream.onerror = () => done(false);
})"""


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
def test_behind_nginx_the_page_connects_only_with_the_password_and_under_its_name(browser, shared, tmp_path):
    names = f"--host-resolver-rules=MAP {NAME} 127.0.0.1, MAP {OTHER} 127.0.0.1, MAP * ~NOTFOUND"
    flags = [*(flag for flag in FLAGS if "resolver" not in flag), names, "--no-proxy-server"]
    with (
        nginx(tmp_path, shared) as (port, under_path),
        browser.browser_type.launch(executable_path=CHROMIUM, args=flags) as named,
    ):
        page = named.new_page(ignore_https_errors=True, http_credentials={"username": "ada", "password": "wrong"})
        assert page.goto(f"https://{NAME}:{port}/").status == 401
        assert not page.evaluate(OPENS, "/")

        page = named.new_page(ignore_https_errors=True, http_credentials={"username": "ada", "password": "secret"})
        page.add_init_script(NO_ANIMATION)
        for host, opens in ((OTHER, False), (NAME, True)):
            assert page.goto(f"https://{host}:{port}/_stcore/health").ok
            assert page.evaluate(OPENS, "/") == opens
        page.goto(f"https://{NAME}:{port}/published")
        expect(page.get_by_role("heading", name="Published", exact=True)).to_be_visible()

        # Under a path: a deep link, a download, and a link of our own.
        page.goto(f"https://{NAME}:{under_path}/missdiag/slices?table=True")
        table = page.locator(".st-key-table_slices")
        assert "atlas:dev" in download(page, table.get_by_role("button", name="CSV")).path().read_text("utf-8")
        table.locator("td a").first.click()
        expect(page.get_by_role("heading", name="Instance", exact=True)).to_be_visible()
        settled(page)
        assert page.url.startswith(f"https://{NAME}:{under_path}/missdiag/instance?")


def connects(address, host, origin):
    """Whether the dashboard at `address` takes a WebSocket with these headers."""
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as loopback:
        try:
            with connect(f"ws://{host}/_stcore/stream", sock=loopback, origin=origin, proxy=None):
                return True
        except InvalidStatus:
            return False


def test_only_allowed_names_connect_however_a_proxy_passes_them_on(shared, address):
    page = f"https://{NAME}:8443"
    assert all(connects(shared, host, page) for host in (f"{NAME}:8443", NAME, "127.0.0.1"))
    assert connects(shared, "localhost:1", "http://localhost:1")
    assert not connects(shared, NAME, f"https://{OTHER}") and not connects(shared, OTHER, f"https://{OTHER}")
    assert not connects(address, NAME, f"https://{NAME}"), "by default, only this machine's own names"


@pytest.mark.parametrize(
    ("text", "said"),
    [(each, "one host's name") for each in ("*", "*.example.org", "", "a.org,b.org", "[::1")]
    + [(each, f"the name alone, {NAME}") for each in (f"{NAME}:8443", f"https://{NAME}/")],
)
def test_what_is_no_host_name_is_refused(tmp_path, text, said):
    with pytest.raises(MissDiagError, match=said), serving(tmp_path / "none.duckdb", None, hosts=[text]):
        pass
