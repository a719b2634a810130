"""The pages, in real Chromium."""

import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import soundfile
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

from beamscribe.devices.demo import SPELLING_SCENE
from support.audio import NUMBER, RATE, SPELLING, first_sentence, pcm, sentences
from support.programs import ROOT, eventually, free_port, need
from support.served import Served, finish

STREAM = "/v1/stream?array=circular8&room="


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("browser")


@pytest.fixture(scope="module")
def browser(folder):
    soundfile.write(folder / "voice.wav", 0.1 * np.pad(sentences()[0], RATE), RATE)
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    flags = (
        "headless disable-gpu disable-background-networking disable-component-update disable-sync disable-dev-shm-usage"
    )
    flags += " use-fake-ui-for-media-stream use-fake-device-for-media-stream window-size=1280,800"
    for flag in [
        *flags.split(),
        f"use-file-for-fake-audio-capture={folder / 'voice.wav'}",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    with webdriver.Chrome(options, webdriver.ChromeService(need("chromedriver"))) as driver:
        yield driver


def find(browser, selector):
    return browser.find_element("css selector", selector)


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def shows(browser, selector, part):
    eventually(lambda: part in " ".join(texts(browser, selector)))


def test_captions_steering_listening_and_saving(browser, server, folder):
    browser.get(f"http://{server.address}/?room=<img>")
    shows(browser, "#state", "offline")
    with server.connect(STREAM + "<img>") as source:
        source.send(pcm(first_sentence()[: RATE * 5 // 2]))
        shows(browser, "#captions .partial", "four")
        source.send(pcm(first_sentence()[RATE * 5 // 2 :]))
        shows(browser, "#captions .final", NUMBER)
        shows(browser, "#captions .final small", "Talker 1 · 40°")
        eventually(lambda: len(texts(browser, "#microphones li")) == len(texts(browser, ".microphone")) == 8)
        ActionChains(browser).move_to_element_with_offset(find(browser, "#compass"), 0, -100).click().perform()
        shows(browser, "#steering", "at 90°")
        find(browser, "[value=ignore] + span").click()
        find(browser, "#compass").send_keys(Keys.PAGE_UP, Keys.ENTER)
        shows(browser, "#steering", "never 115° to 155°")
        find(browser, "#listen").send_keys("enhanced")
        eventually(lambda: server.service.rooms["<img>"].listeners)
        find(browser, "#mute").click()
        shows(browser, "#state", "muted")
    find(browser, "#save").click()
    eventually((folder / "transcript.txt").exists)
    eventually(lambda: NUMBER in (folder / "transcript.txt").read_text())
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_a_recording_and_the_browsers_microphone_on_a_phone(browser, server):
    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride",
        {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": True},
    )
    browser.get(f"http://{server.address}/")
    shows(browser, "#array option", "circular8")
    find(browser, "#array").send_keys("circular8")
    find(browser, "#file").send_keys(str(SPELLING_SCENE))
    shows(browser, "#captions .final span", SPELLING)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    browser.get(f"http://{server.address}/")
    find(browser, "#talk").click()
    shows(browser, "#captions .final", "zero nine")
    find(browser, "#talk").click()
    shows(browser, "#state", "offline")


def test_it_asks_for_the_token_and_reconnects(browser, alphadigits):
    changes = {"server__token": "sesame", "server__port": free_port()}
    with Served(alphadigits, **changes) as server:
        browser.get(f"http://{server.address}/")
        eventually(find(browser, "#token").is_displayed)
        find(browser, "#token").send_keys("sesame", Keys.ENTER)
        shows(browser, "#state", "offline")
    shows(browser, "#state", "connecting")
    with Served(alphadigits, **changes):
        shows(browser, "#state", "offline")


def test_the_browser_example(browser, alphadigits):
    pages = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=ROOT / "examples"))
    threading.Thread(target=pages.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{pages.server_port}"
    with pages, Served(alphadigits, server__origins=[origin]) as server:
        browser.get(f"{origin}/captions.html?server=ws://{server.address}")
        eventually(lambda: server.service.rooms.num_followers)
        with server.connect(STREAM + "default") as source:
            source.send(pcm(first_sentence()))
            finish(source)
        shows(browser, "#finals", NUMBER)
        pages.shutdown()
