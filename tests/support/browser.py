"""Debian's Chromium, headless, which talks to nothing but the test's own servers."""

import os
import shutil
import subprocess

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from support.command import BUILD

QUIET = [
    "--headless=new",
    "--no-sandbox",  # which root, and most containers, cannot have
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-site-isolation-trials",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self):
        os.environ["SE_OFFLINE"] = os.environ["SE_AVOID_STATS"] = "true"
        program, driver = shutil.which("chromium"), shutil.which("chromedriver")
        assert program and driver, "install chromium and chromium-driver"
        options = webdriver.ChromeOptions()
        options.binary_location = program
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in QUIET:
            options.add_argument(flag)
        # Given the driver's path, Selenium does not run its Manager.
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))
        self.set_screen()

    def set_screen(self, width=1280, height=900, dark=False, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def wait(self, condition):
        return WebDriverWait(self.driver, 120, 0.05).until(lambda _: condition())

    def arrive(self, view, expected=None):
        """Waits for that page, and fails on anything in the console but what is `expected`."""
        self.wait(lambda: self.all(f"main[data-view={view}]"))
        said = [entry["message"] for entry in self.driver.get_log("browser")]
        assert not [line for line in said if not (expected and expected in line)], said

    def open(self, url, view, expected=None):
        self.driver.get(url)
        self.arrive(view, expected)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def link(self, words):
        return self.driver.find_element(By.PARTIAL_LINK_TEXT, words)

    def follow(self, words, view):
        self.link(words).click()
        self.arrive(view)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    @property
    def text(self):
        return self.run("return document.querySelector('main').innerText")

    def plotted(self, name):
        """The values of each line of a chart, by its label."""
        chart = f"Chart.getChart(document.querySelector('[data-plot={name}]'))"
        return dict(self.run(f"return {chart}.data.datasets.map((set) => [set.label, set.data])"))

    def run_step(self, library, step, **environment):
        """Runs a block of commands on a finding's page, in that library's checkout."""
        [block] = self.all(f"[data-step={step}]")
        return subprocess.run(
            ["sh", "-c", block.get_attribute("textContent")],
            cwd=library.folder,
            env=library.environment(PATH=f"{BUILD}:{os.environ['PATH']}", **environment),
            capture_output=True,
            text=True,
            check=False,
        )
