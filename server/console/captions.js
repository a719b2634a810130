// Captions that firm up from partial to final. Words only ever go in as text.

import { colourOf } from "./compass.js";

const MAX_SHOWN = 500;

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function heading({ talker, azimuth, start }) {
  const parts = [`Talker ${talker}`, azimuth !== null && `${Math.round(azimuth) % 360}°`, start !== undefined && clock(start)];
  return parts.filter(Boolean).join(" · ");
}

function element(name, text) {
  return Object.assign(document.createElement(name), { textContent: text });
}

export class Captions {
  #list;
  #open = new Map();
  #transcript = [];

  constructor(list) {
    this.#list = list;
  }

  show(event) {
    const list = this.#list;
    const key = `${event.stream}:${event.utterance}`;
    const following = list.scrollHeight - list.scrollTop - list.clientHeight < 60;
    const item = this.#open.get(key) ?? list.appendChild(document.createElement("li"));
    this.#open.delete(key);
    if (event.type === "rejected") return item.remove();
    const firm = event.stable ?? event.text;
    item.className = event.type;
    item.dataset.talker = colourOf(event.talker);
    item.ariaBusy = event.type === "partial";
    item.replaceChildren(element("small", heading(event)), element("span", firm), element("i", event.text.slice(firm.length)));
    if (event.type === "partial") this.#open.set(key, item);
    else this.#transcript.push(`[${heading(event)}] ${event.text}\n`);
    if (list.children.length > MAX_SHOWN) list.firstChild.remove();
    if (following) list.scrollTop = list.scrollHeight;
  }

  dropPartials() {
    this.#open.forEach((item) => item.remove());
    this.#open.clear();
  }

  save() {
    const href = URL.createObjectURL(new Blob(this.#transcript, { type: "text/plain;charset=utf-8" }));
    Object.assign(document.createElement("a"), { href, download: "transcript.txt" }).click();
    URL.revokeObjectURL(href);
  }
}
