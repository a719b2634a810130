// Sound out of the browser, and into it. Each function returns another that stops it.

import { openSocket, roomPath } from "./server.js";

/** Plays a room's beam, or one of its microphones. */
export function listen(room, microphone, onEnd) {
  const context = new AudioContext({ sampleRate: 16000 });
  const socket = openSocket(roomPath(room, "audio"), { microphone });
  let playAt = 0;
  let peak = 0.003;
  socket.onclose = onEnd;
  socket.onmessage = ({ data }) => {
    if (!data.byteLength || playAt > context.currentTime + 2) return;
    // Far microphones are quiet, and a fair comparison needs both at one level.
    const samples = Float32Array.from(new Int16Array(data), (sample) => sample / 32768);
    peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), Math.max(0.003, peak * 0.998));
    const buffer = context.createBuffer(1, samples.length, context.sampleRate);
    buffer.copyToChannel(samples.map((sample) => (0.5 * sample) / peak), 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    if (playAt < context.currentTime) playAt = context.currentTime + 0.3;
    source.start(playAt);
    playAt += buffer.duration;
  };
  return () => {
    socket.onclose = socket.onmessage = null;
    socket.close();
    context.close();
  };
}

/** Makes the browser's microphone the source of a room. */
export async function talk(room, onEnd) {
  if (!navigator.mediaDevices) throw new Error("A browser lends its microphone only to https pages and localhost.");
  const media = await navigator.mediaDevices.getUserMedia({ audio: { noiseSuppression: false, autoGainControl: false } });
  const context = new AudioContext();
  await context.audioWorklet.addModule("console/capture.js");
  const socket = openSocket("v1/stream", { room, rate: context.sampleRate, encoding: "f32le", live: true });
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(message);
  const release = () => media.getTracks().forEach((track) => track.stop());
  capture.port.onmessage = ({ data }) => send(data);
  socket.addEventListener("open", () => context.createMediaStreamSource(media).connect(capture));
  socket.onclose = ({ reason }) => {
    release();
    context.close();
    onEnd(reason);
  };
  return () => {
    release();
    if (socket.readyState === WebSocket.OPEN) send(JSON.stringify({ type: "end" }));
    else socket.close();
  };
}
