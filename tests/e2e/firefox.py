"""Debian's Firefox, which comes with no geckodriver: Selenium's commands go to its Marionette."""
import json
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.remote.command import Command

from harness import TIMEOUT, wait_until

# Loopback is never proxied, and nothing listens on port 1.
PREFERENCES = {"marionette.port": 0, "network.proxy.type": 1, "network.proxy.http": "127.0.0.1",
               "network.proxy.http_port": 1, "network.proxy.ssl": "127.0.0.1",
               "network.proxy.ssl_port": 1, "network.proxy.failover_direct": False,
               "network.proxy.allow_bypass": False, "network.dns.disabled": True,
               "browser.download.folderList": 2, "ui.useOverlayScrollbars": 1,
               "browser.download.alwaysOpenPanel": False}
COMMANDS = {
    Command.NEW_SESSION: "NewSession", Command.GET: "Navigate", Command.GO_BACK: "Back",
    Command.REFRESH: "Refresh", Command.GET_TITLE: "GetTitle",
    Command.W3C_EXECUTE_SCRIPT: "ExecuteScript", Command.FIND_ELEMENT: "FindElement",
    Command.FIND_ELEMENTS: "FindElements", Command.CLICK_ELEMENT: "ElementClick",
    Command.GET_ELEMENT_TEXT: "GetElementText", Command.SEND_KEYS_TO_ELEMENT: "ElementSendKeys",
    Command.GET_ELEMENT_RECT: "GetElementRect", Command.W3C_ACTIONS: "PerformActions",
    Command.W3C_GET_ACTIVE_ELEMENT: "GetActiveElement", Command.CLEAR_ELEMENT: "ElementClear",
    Command.GET_ELEMENT_PROPERTY: "GetElementProperty", Command.SCREENSHOT: "TakeScreenshot",
    Command.GET_ELEMENT_ATTRIBUTE: "GetElementAttribute", Command.FIND_CHILD_ELEMENT: "FindElement",
    Command.FIND_CHILD_ELEMENTS: "FindElements"}
# The errors of pages, and not of the browser's own parts.
COMPLAINTS = """
const messages = Services.console.getMessageArray().filter(one =>
  one instanceof Ci.nsIScriptError && !(one.flags & one.warningFlag) &&
  /^(http:..127|file:)/.test(one.sourceName));
Services.console.reset();
return messages.map(one => one.errorMessage);"""


class Marionette:
    def __init__(self, port):
        self.connection = socket.create_connection(("127.0.0.1", port), TIMEOUT).makefile("rwb")
        self.receive()

    def receive(self):
        length = b"".join(iter(lambda: self.connection.read(1) or b":", b":"))
        return json.loads(self.connection.read(int(length)))

    def call(self, name, **parameters):
        message = json.dumps([0, 0, name, parameters]).encode()
        self.connection.write(b"%d:%s" % (len(message), message))
        self.connection.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result["value"] if isinstance(result, dict) and "value" in result else result

    def execute(self, command, parameters):
        """As Selenium's own connection does."""
        if command == Command.NEW_SESSION:
            parameters = {}
        if command in (Command.FIND_CHILD_ELEMENT, Command.FIND_CHILD_ELEMENTS):
            parameters["element"] = parameters.pop("id")
        return {"value": self.call(f"WebDriver:{COMMANDS[command]}", **parameters)}


class Firefox:
    def __init__(self, lab):
        if not shutil.which("firefox-esr"):
            pytest.skip("Firefox is not installed: run `make deps`")
        home = Path(lab.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        (home / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in PREFERENCES.items()))
        lab.spawn(["firefox-esr", "--headless", "--marionette", "--remote-allow-system-access",
                   "--no-remote", "--profile", home], env={"HOME": str(home)},
                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        port = home / "MarionetteActivePort"
        self.marionette = Marionette(int(wait_until(lambda: port.exists() and port.read_text(),
                                                    "Firefox")))
        self.driver = webdriver.Remote(self.marionette, options=webdriver.FirefoxOptions())

    def run_in_browser(self, script, *arguments):
        self.marionette.call("Marionette:SetContext", value="chrome")
        try:
            return self.driver.execute_script(script, *arguments)
        finally:
            self.marionette.call("Marionette:SetContext", value="content")

    def set_size(self, width, height, is_phone=False):
        """A window cannot be as narrow as a phone, but the page within it can."""
        self.run_in_browser("for (const [side, size] of Object.entries(arguments[0]))"
                            " for (const bound of ['min-', 'max-'])"
                            " gBrowser.selectedBrowser.style[bound + side] = size + 'px'",
                            {"width": width, "height": height})
        wait_until(lambda: self.driver.execute_script("return innerWidth") == width, "the size")

    def set_scheme(self, scheme):
        self.run_in_browser("Services.prefs.setIntPref(...arguments)",
                            "layout.css.prefers-color-scheme.content-override",
                            ["dark", "light"].index(scheme))

    def download_to(self, folder):
        self.run_in_browser("Services.prefs.setStringPref(...arguments)", "browser.download.dir",
                            str(folder))

    def complaints(self):
        return self.run_in_browser(COMPLAINTS)

    def requests(self):
        return self.driver.execute_script("return [location.href, ...performance"
                                          ".getEntriesByType('resource').map(each => each.name)]")
