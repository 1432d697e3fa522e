"""The browser UI of a machine: over plain HTTP, and in a real Chromium."""

import http.client
import re
import shutil
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from tests.support.parts import require

AXE = Path(__file__).parents[2] / ".cache/browser/node_modules/axe-core/axe.min.js"
MARKUP = """</textarea></title>"'><img src=x onerror=alert(1)><script>alert(2)</script>{{ 7*7 }}"""


def sign_in_link(machine):
    machine.environment["LORELOG_LOCAL_LISTEN"] = "127.0.0.1:0"
    return machine("ui", "--no-open")["url"]


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Caller:
    """It follows no redirect, and sends only the headers that it is given and its cookie."""

    def __init__(self, link):
        parts = urlsplit(link)
        self.address, self.link, self.cookie = parts.netloc, f"{parts.path}?{parts.query}", ""

    def sign_in(self):
        self.cookie = self.get(self.link).headers["Set-Cookie"].partition(";")[0]
        self.token = re.search(r'name="token" value="(\w+)"', self.get("/ui/memories").text)[1]
        return self

    def get(self, path, **headers):
        return self.send("GET", path, None, headers)

    def post(self, path, headers=(), **form):
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        body = urlencode({"token": self.token} | form)
        return self.send("POST", path, body, kind | dict(headers))

    def send(self, method, path, body, headers):
        with closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, path, body, {"Cookie": self.cookie} | headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program and AXE.exists(), "Needs Chromium, and axe-core from `make browser`.")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        yield browser


class Tab:
    """A signed-in Playwright `page`. `complaints` gathers all that a user should never meet."""

    def __init__(self, browser, machine, **options):
        link = sign_in_link(machine)
        self.site, self.complaints = link.partition("/ui/")[0], []
        self.page = browser.new_context(**options).new_page()
        self.page.set_default_timeout(30_000)
        self.page.on("console", self._heard)
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("dialog", self._asked)
        self.page.on("request", self._fetched)
        self.page.goto(link)

    def open(self, path):
        self.page.goto(f"{self.site}/ui{path}")
        return self

    def press(self, name):
        """A link or a button that leads to another page."""
        link, button = (self.page.get_by_role(r, name=name, exact=True) for r in ("link", "button"))
        with self.page.expect_navigation():
            link.or_(button).first.click()
        return self

    @property
    def text(self):
        return self.page.locator("main").inner_text()

    def assert_accessible(self):
        """No serious finding in the light or the dark, and nothing too wide for a phone."""
        page, size = self.page, self.page.viewport_size
        page.evaluate(AXE.read_text())
        findings = page.evaluate("axe.run().then(result => result.violations)")
        page.emulate_media(color_scheme="dark")
        contrast = "axe.run({runOnly: ['color-contrast']}).then(result => result.violations)"
        findings += page.evaluate(contrast)
        page.emulate_media(color_scheme="light")
        serious = [each for each in findings if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.set_viewport_size(size)

    def assert_shows_as_text(self, text=MARKUP):
        fields = self.page.eval_on_selector_all("input, textarea", "all => all.map(e => e.value)")
        assert text in self.page.locator("main").text_content() + "".join(fields)
        assert self.page.locator("main img, main script").count() == 0

    def close(self):
        self.page.context.close()

    def _heard(self, message):
        # Chromium logs the status of a form that is shown again with its error.
        if message.type in ("error", "warning") and "status of 422" not in message.text:
            self.complaints.append(message.text)

    def _asked(self, dialog):
        if dialog.type != "beforeunload":
            self.complaints.append(f"a dialog: {dialog.message}")
        dialog.accept()

    def _fetched(self, request):
        if not request.url.startswith(f"{self.site}/"):
            self.complaints.append(f"a request to {request.url}")
