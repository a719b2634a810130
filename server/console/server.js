// Talks to the server that sent this page.

export const credentials = { token: sessionStorage.getItem("token") };

export function openSocket(path, query) {
  const url = new URL(`${path}?${new URLSearchParams(query)}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
  socket.addEventListener("open", () => socket.send(JSON.stringify({ type: "auth", token: credentials.token ?? "" })));
  return socket;
}

export async function request(path, options = {}) {
  const headers = credentials.token ? { Authorization: `Bearer ${credentials.token}` } : {};
  const response = await fetch(path, { headers, ...options });
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(body.error?.message ?? `The server answered ${response.status}.`);
  return body;
}

export const roomPath = (room, part) => `v1/rooms/${encodeURIComponent(room)}/${part}`;

/** Follows a room. When the link drops or falls silent, it reconnects and asks for the finals that it missed. */
export class Follower {
  #since = "";
  #socket;
  #timer;

  constructor(room, handle) {
    Object.assign(this, { room, handle });
    this.#connect();
  }

  send(control) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(control));
  }

  close() {
    clearTimeout(this.#timer);
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #connect() {
    this.#socket = openSocket(roomPath(this.room, "events"), { heartbeat: 0.15, since: this.#since });
    this.#socket.onclose = () => this.#retry();
    this.#socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.stream) this.#since = `${event.stream}:${event.seq}`;
      this.#expectNews();
      this.handle(event);
    };
    this.#expectNews();
  }

  #expectNews() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#retry(), 5000);
  }

  #retry() {
    this.close();
    this.#timer = setTimeout(() => this.#connect(), 1000);
    this.handle({ type: "disconnected" });
  }
}
