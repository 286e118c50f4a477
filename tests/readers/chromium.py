"""Debian's Chromium, with no window and no network."""

import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service


def start():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # CI may run as root, where Chromium's own sandbox refuses to start.
    for flag in ["headless", "no-sandbox", "window-size=1240,1100", "no-proxy-server"]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = Service(shutil.which("chromedriver"))
    return webdriver.Chrome(options=options, service=service)
