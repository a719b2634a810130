// The array from above. Azimuth runs counter-clockwise from the right, as in the events.

const RADIUS = 104;

function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

function point(azimuth, radius) {
  const angle = (azimuth * Math.PI) / 180;
  return [radius * Math.cos(angle), -radius * Math.sin(angle)];
}

export const around = (degrees) => ((degrees % 360) + 360) % 360;
export const colourOf = (talker) => (talker ? (talker - 1) % 5 : "");

function sector(from, to, kind) {
  const large = around(to - from) > 180 ? 1 : 0;
  return shape("path", { class: kind, d: `M0 0L${point(from, RADIUS)}A${RADIUS} ${RADIUS} 0 ${large} 0 ${point(to, RADIUS)}Z` });
}

export class Compass {
  #svg;
  #sectors = shape("g", {});
  #sources = shape("g", {});
  #array = shape("g", {});
  #cursor = shape("path", { class: "cursor", d: `M0 0H${RADIUS}` });
  #azimuth = 0;

  /** `choose` is called with the azimuth of a click, or of the cursor on Enter. */
  constructor(svg, choose) {
    this.#svg = svg;
    svg.append(shape("circle", { class: "dial", r: RADIUS }), ...[36, 70].map((r) => shape("circle", { class: "ring", r })));
    for (let azimuth = 0; azimuth < 360; azimuth += 5) {
      const labelled = azimuth % 30 === 0;
      const [x, y] = point(azimuth, RADIUS + 14);
      svg.append(shape("path", { class: "tick", d: `M${point(azimuth, labelled ? 36 : RADIUS - 3)}L${point(azimuth, RADIUS)}` }));
      if (labelled) svg.append(shape("text", { x, y }, `${azimuth}°`));
    }
    svg.append(this.#sectors, this.#sources, this.#array, this.#cursor);
    svg.addEventListener("click", (event) => {
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
      choose(this.#aim(Math.round((Math.atan2(-y, x) * 180) / Math.PI)));
    });
    svg.addEventListener("keydown", (event) => {
      const step = { ArrowUp: 5, ArrowRight: 5, ArrowDown: -5, ArrowLeft: -5, PageUp: 45, PageDown: -45 }[event.key];
      if (step) this.#aim(this.#azimuth + step);
      else if (event.key === "Enter" || event.key === " ") choose(this.#azimuth);
      else return;
      event.preventDefault();
    });
  }

  showRoom({ positions, microphones, look, ignore }) {
    const looking = look === null ? [] : [sector(look - 15, look + 15, "look")];
    this.#sectors.replaceChildren(...ignore.map(([from, to]) => sector(from, to, "ignore")), ...looking);
    const places = positions ?? [];
    const centre = [0, 1].map((axis) => places.reduce((sum, place) => sum + place[axis], 0) / places.length);
    const scale = 24 / Math.max(0.01, ...places.map(([x, y]) => Math.hypot(x - centre[0], y - centre[1])));
    this.#array.replaceChildren(
      ...places.map(([x, y], index) => {
        const at = { cx: (x - centre[0]) * scale, cy: (centre[1] - y) * scale };
        return shape("circle", { class: "microphone", r: 2.4, ...at, "data-state": microphones[index]?.state ?? "ok" });
      }),
    );
  }

  showSources(sources) {
    this.#sources.replaceChildren(
      ...sources.map(({ azimuth, strength, talker }) => {
        const group = shape("g", { "data-talker": colourOf(talker) });
        const [x, y] = point(azimuth, RADIUS - 12);
        const lobe = `M0 0C${point(azimuth - 26, 118)} ${point(azimuth + 26, 118)} 0 0`;
        if (talker) group.append(shape("path", { class: "beam", d: lobe }));
        group.append(shape("circle", { class: "source", cx: x, cy: y, r: (talker ? 6 : 2.5) + 4 * Math.sqrt(Math.max(0, strength)) }));
        group.append(shape("text", { x, y }, talker ?? ""));
        return group;
      }),
    );
  }

  #aim(azimuth) {
    this.#azimuth = around(azimuth);
    this.#cursor.setAttribute("transform", `rotate(${-this.#azimuth})`);
    this.#svg.setAttribute("aria-valuenow", this.#azimuth);
    return this.#azimuth;
  }
}
