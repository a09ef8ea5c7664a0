"""A headless browser, which keeps its console and the addresses that a page asked for.

It is Chromium, unless WAITWHO_BROWSER is firefox.
"""
import os

from selenium.webdriver.common.by import By

from chromium import Chromium
from firefox import Firefox
from harness import BUILD, wait_until

ENGINES = {"chromium": Chromium, "firefox": Firefox}
LAPTOP, PHONE = (1280, 720), (360, 740)


class Browser:
    def __init__(self, lab):
        self.engine = ENGINES[os.environ.get("WAITWHO_BROWSER", "chromium")](lab)
        self.driver = self.engine.driver
        self.width = None

    def visit(self, url, size=LAPTOP, scheme="light"):
        self.width = size[0]
        self.driver.get("about:blank")
        self.engine.set_size(*size, is_phone=size == PHONE)
        self.engine.set_scheme(scheme)
        self.complaints()
        self.requests()
        self.driver.get(url)

    def open_report(self, path, **how):
        """Returns the seconds from the start of loading until all was drawn."""
        self.visit(path.as_uri(), **how)
        return self.wait_until_drawn()

    def wait_until_drawn(self):
        def drawn_at():
            assert self.complaints() == []
            return self.run("return performance.getEntriesByName('drawn')[0]?.startTime")

        return wait_until(drawn_at, "the report to be drawn") / 1000

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".map(each => each.textContent)", selector)

    def with_text(self, selector, text):
        return self.find_all(selector)[self.texts(selector).index(text)]

    def complaints(self):
        """What the console has gained since the last call."""
        return self.engine.complaints()

    def requests(self):
        """The same for requests, but for those that a data: address answers."""
        return {url for url in self.engine.requests() if not url.startswith("data:")}

    def is_on_first_screen(self, element):
        return self.run("return arguments[0].getBoundingClientRect().bottom + scrollY"
                        " <= innerHeight", element)

    def scrolls_sideways(self):
        return self.run("return document.documentElement.scrollWidth") > self.width

    def keep_screenshot(self, name):
        """Of the whole page, for a person to look at."""
        folder = BUILD / "screenshots"
        folder.mkdir(exist_ok=True)
        self.engine.set_size(
            *self.run("return [innerWidth, document.documentElement.scrollHeight]"))
        self.driver.save_screenshot(str(folder / f"{name}.png"))
