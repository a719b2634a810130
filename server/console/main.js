// Joins the page's parts to a room.

import { listen, talk } from "./audio.js";
import { Captions } from "./captions.js";
import { Compass, around } from "./compass.js";
import { Follower, credentials, request } from "./server.js";

const $ = (id) => document.getElementById(id);
const captions = new Captions($("captions"));
const compass = new Compass($("compass"), chooseDirection);
let follower, status, noticeTimer, stopListening, stopTalking;

function notify(message) {
  Object.assign($("notice"), { textContent: message, hidden: !message });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("notice").hidden = true), 12000);
}

function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function showState(state) {
  setText("state", ($("state").dataset.state = state));
  if (state === "live") return;
  compass.showSources([]);
  captions.dropPartials();
}

function showMicrophones(microphones) {
  const meters = microphones.map(({ level, state }, index) => {
    const item = Object.assign(document.createElement("li"), { title: `Microphone ${index}: ${level} dBFS, ${state}` });
    item.dataset.state = state;
    item.style.setProperty("--level", `${Math.min(100, Math.max(0, (level + 75) * 1.6))}%`);
    item.append(document.createElement("div"), state === "ok" ? index : state);
    return item;
  });
  $("microphones").replaceChildren(...meters);
  const choices = $("listen");
  if (choices.length === 0 || (microphones.length && choices.length !== microphones.length + 2)) {
    const singles = microphones.map((_, index) => new Option(`microphone ${index}`, index));
    choices.replaceChildren(new Option("off", "off"), new Option("enhanced", ""), ...singles);
    chooseSound();
  }
}

function showStatus(event) {
  status = event;
  showState(status.state);
  showMicrophones(status.microphones);
  compass.showRoom(status);
  setText("delay", status.delay === null ? "–" : `${status.delay.toFixed(2)} s`);
  $("mute").ariaPressed = status.state === "muted";
  const looking = status.look === null ? "Listening all round" : `Listening at ${Math.round(status.look)}°`;
  const shut = status.ignore.map(([from, to]) => `, never ${Math.round(from)}° to ${Math.round(to)}°`).join("");
  setText("steering", status.positions ? looking + shut : status.state === "offline" ? "The room has no source" : "Directions need an array");
}

function handle(event) {
  if (event.type === "status") showStatus(event);
  else if (event.type === "direction") compass.showSources(event.sources);
  else if (["partial", "final", "rejected"].includes(event.type)) captions.show(event);
  else if (event.type === "disconnected") showState("connecting");
  else if (event.code === "unauthorized") {
    follower.close();
    $("sign-in").showModal();
  } else if (event.message) notify(event.message);
}

function chooseDirection(azimuth) {
  if (!status) return;
  if (document.querySelector("[name=mode]:checked").value === "look") return follower.send({ type: "steer", look: azimuth });
  const others = status.ignore.filter(([from, to]) => around(azimuth - from) > around(to - from));
  const added = others.length === status.ignore.length ? [[azimuth - 20, azimuth + 20]] : [];
  follower.send({ type: "steer", ignore: [...others, ...added] });
}

function chooseSound() {
  stopListening?.();
  const ended = () => ($("listen").value = "off");
  stopListening = $("listen").value === "off" ? null : listen(follower.room, $("listen").value, ended);
}

function follow(room) {
  follower?.close();
  captions.dropPartials();
  follower = new Follower(($("room").value = room), handle);
  if (stopListening) chooseSound();
}

/** The browser's own audio goes to a room of its own, so that it never competes with an array. */
function ownRoom() {
  follow(`browser-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`);
  return follower.room;
}

async function toggleTalk() {
  if (stopTalking) return stopTalking();
  $("talk").disabled = true;
  const ended = (reason) => {
    [stopTalking, $("talk").ariaPressed] = [null, false];
    notify(reason);
  };
  stopTalking = await talk(ownRoom(), ended).catch((error) => notify(error.message));
  [$("talk").disabled, $("talk").ariaPressed] = [false, Boolean(stopTalking)];
}

async function upload(file) {
  if (!file) return;
  const body = new FormData();
  const room = ownRoom();
  for (const field of [["file", file], ["array", $("array").value], ["room", room]]) body.append(...field);
  await request(`v1/audio/transcriptions?${new URLSearchParams({ room })}`, { method: "POST", body }).catch((error) => notify(error.message));
}

// A token for a single room may not list anything, which is no reason to complain.
async function fill(element, path, names, ...first) {
  const found = await request(path).catch(() => []);
  element.replaceChildren(...first, ...names(found).map((name) => new Option(name, name)));
}

function start() {
  follow(new URLSearchParams(location.search).get("room") || "default");
  fill($("array"), "v1/arrays", Object.keys, $("array").firstChild);
}

$("room").onfocus = () => fill($("rooms"), "v1/rooms", (rooms) => rooms.map(({ room }) => room));
$("room").onchange = () => {
  follow($("room").value.trim() || "default");
  history.replaceState(null, "", `?${new URLSearchParams({ room: follower.room })}`);
};
$("all-round").onclick = () => follower.send({ type: "steer", look: null, ignore: [] });
$("mute").onclick = () => follower.send({ type: "mute", muted: status?.state !== "muted" });
$("listen").onchange = chooseSound;
$("save").onclick = () => captions.save();
$("talk").onclick = toggleTalk;
$("choose").onclick = () => $("file").click();
$("file").onchange = () => upload($("file").files[0]).then(() => ($("file").value = ""));
$("sign-in").onclose = () => {
  sessionStorage.setItem("token", (credentials.token = $("token").value.trim()));
  start();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") upload(event.dataTransfer.files[0]);
  });
}
start();
