// What the page is showing. The dashboard and the report each move it through time in their way.

function namedFrame(frame) {
  const rows = Object.entries(scene.keys).map(([part, keys]) => [part, frame[part].map(namedRow(keys))]);
  return { faults: [], ...frame, ...Object.fromEntries(rows) };
}

const view = {
  frames: [],
  index: 0,
  events: [],
  // When each fault held, as [from, to].
  faultSpans: [],
  // Violations from before the first frame.
  earlier: [],
  // The chosen pair's rows, in order of time, and how long a time each covers.
  probes: [],
  probeStep: scene.step_s,
  standing: data.standing,
  pair: [],
  selected: null,
  isPrinting: false,

  get frame() {
    return this.frames[this.index];
  },

  get faults() {
    return this.faultsNow ?? this.frame?.faults ?? [];
  },

  // The events up to the frame that is shown.
  get past() {
    const isLast = this.index >= this.frames.length - 1;
    return isLast ? this.events : this.events.filter(({ t }) => t <= this.frame.t);
  },

  get master() {
    const took = this.past.findLast(({ kind, subject }) => kind === "controller" && subject === "master");
    return took ? scene.names.indexOf(took.detail) : scene.sky?.controllers[0];
  },

  // What "now" means beside a figure.
  get moment() {
    return scene.step_s === 1 ? "this second" : `these ${duration(scene.step_s)}`;
  },

  get whole() {
    return this.isFinal ? "the whole run" : "the run so far";
  },

  setEvents(events) {
    const holding = new Map();
    Object.assign(this, { events, faultSpans: [] });
    for (const { t, kind, subject, detail } of events) {
      const fault = `${detail} ${subject}`;
      if (kind === "fault") this.faultSpans.push(holding.set(fault, [t, Infinity]).get(fault));
      else if (kind === "healed" && holding.has(fault)) holding.get(fault)[1] = t;
    }
  },

  // The chosen pair's rows among those that the server gives.
  probesIn({ keys, series, paths }) {
    const rows = (series[linkKey(...this.pair)] ?? []).map(namedRow(keys));
    return rows.map((row) => ({ ...row, path: paths[row.path] }));
  },

  // A slice's settings, with the changes made through the API.
  settings(index) {
    const { name } = scene.slices[index];
    const changes = this.past.filter(({ kind, subject }) => kind === "change" && subject === name);
    return Object.assign({}, scene.slices[index], ...changes.map(({ detail }) => JSON.parse(detail)));
  },

  // The address keeps the pair, so that it outlasts a reload and can be shared.
  choosePair(source, destination) {
    this.pair = [source, destination];
    const address = new URLSearchParams(location.hash.slice(1));
    address.set("from", scene.names[source]);
    address.set("to", scene.names[destination]);
    history.replaceState(null, "", `${location.href.split("#")[0]}#${address}`);
    this.wantsPathCentred = true;
    this.onpair();
  },

  select(node) {
    Object.assign(this, { selected: node, details: null, detailsProblem: null });
    this.draw();
    this.onselect();
  },

  draw() {
    preact.render(html`<${Page} />`, document.getElementById("view"));
  },

  seek() {},
  onpair() {},
  onselect() {},
};

// The pair in the address; or the first station and its PoP, or else the one farthest from it.
function firstPair() {
  const { ends, sky, names } = scene;
  const address = new URLSearchParams(location.hash.slice(1));
  const asked = ["from", "to"].map((key) => names.indexOf(address.get(key)));
  if (asked.every((node) => ends.includes(node))) return asked;
  const direction = (node) => (sky ? unitVector(sky.stations[node - sky.satellites]) : [node ? 0 : 1]);
  const nearness = (node) =>
    direction(node).reduce((sum, each, axis) => sum + each * direction(ends[0])[axis], 0);
  return [ends[0], sky?.pop_of[0] ?? ends.toSorted((a, b) => nearness(a) - nearness(b))[0]];
}
