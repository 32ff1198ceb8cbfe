// What the page is showing. The dashboard and the report each move it through time in their way.

const HANDOVER_SHOWN_S = 3;

class View {
  frames = [];
  index = 0;
  events = [];
  // Violations from before the first frame, as [slice, allocator, violated, windows].
  earlier = [];
  selected = null;

  constructor(live) {
    this.live = live;
    this.offerPairs();
    document.body.classList.toggle("no-map", !scene.sky);
    if (scene.sky) this.offerMap();
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  get frame() {
    return this.frames[this.index];
  }

  get faults() {
    return this.faultsNow ?? this.frame.faults;
  }

  get pair() {
    return ["source", "destination"].map((id) => Number(byId(id).value));
  }

  // At first, the paths from the first station to its PoP, or else to the one farthest from it.
  offerPairs() {
    const { ends, sky } = scene;
    const direction = (node) =>
      sky ? unitVector(sky.stations[node - sky.satellites]) : [node ? 0 : 1];
    const nearness = (node) =>
      direction(node).reduce((sum, each, axis) => sum + each * direction(ends[0])[axis], 0);
    const farthest = ends.toSorted((a, b) => nearness(a) - nearness(b))[0];
    for (const [id, chosen] of [
      ["source", ends[0]],
      ["destination", sky?.pop_of[0] ?? farthest],
    ]) {
      byId(id).append(
        ...ends.map((node) => new Option(scene.names[node], node, false, node === chosen)),
      );
      byId(id).onchange = () => this.showPair();
    }
  }

  offerMap() {
    const map = (this.map = new WorldMap(byId("map"), (node) => this.select(node)));
    const zoom = (by) => () =>
      map.look(map.shown?.places[this.selected] ?? map.centre, map.zoom * by);
    byId("zoom-in").onclick = zoom(2);
    byId("zoom-out").onclick = zoom(0.5);
    byId("nodes").append(...scene.names.map((name) => new Option("", name)));
    byId("find").oninput = ({ target }) => {
      const node = scene.names.indexOf(target.value);
      if (node < 0 || !this.frame) return;
      this.select(node);
      if (map.zoom > 1) map.look(map.shown.places[node]);
    };
    const keys = scene.slices
      .slice(0, 12)
      .map(({ name }, at) => html("span", {}, key("", `var(${sliceColour(at)})`), name));
    byId("path-keys").append(...keys);
  }

  // Turns the map so that the chosen path lies whole in the middle, also across the date line.
  showPair() {
    this.draw();
    const path = this.map?.shown && this.paths()[0];
    if (!path) return;
    const lons = [];
    for (const node of path.nodes) {
      const [lon, last = lon] = [this.map.shown.places[node][0], lons.at(-1)];
      lons.push(last + wrapped(lon - last));
    }
    this.map.look([(Math.min(...lons) + Math.max(...lons)) / 2, this.map.centre[1]]);
  }

  select(node) {
    Object.assign(this, { selected: node, details: null, complaint: null });
    this.draw();
    this.onselect?.();
  }

  // Each slice's path between the chosen stations, from its last probe if that was lately.
  paths() {
    const recent = this.frames.slice(
      Math.max(0, this.index - (scene.step_s > 2 ? 0 : 1)),
      this.index + 1,
    );
    const probes = recent.flatMap((frame) => probesOf(this, frame)).filter((row) => row[5].length);
    const newest = new Map(probes.map((row) => [row[0], row[5]]));
    return [...newest].sort(([a], [b]) => a - b).map(([slice, nodes]) => ({ slice, nodes }));
  }

  // The top of the scale of loads: 1, 10 or 100%, whichever the busiest link needs.
  topLoad() {
    const over = (top) => this.frames.some(({ loads }) => loads.some((link) => link[2] > top));
    return [0.01, 0.1].find((top) => !over(top)) ?? 1;
  }

  draw() {
    const { frame } = this;
    if (!frame) return;
    const isLast = this.index === this.frames.length - 1;
    this.past = this.events.filter(([t]) => isLast || t <= frame.t);
    let clock = `${Number(frame.t.toFixed(1))} s`;
    if (scene.sky) {
      const date = new Date(Date.parse(scene.sky.start) + 1000 * frame.t * scene.time_scale);
      clock += ` · ${date.toISOString().slice(0, 19).replace("T", " ")} UTC`;
      const [places, links] = [placesOf(frame), linksOf(frame, this.faults)];
      const since = frame.t - Math.max(HANDOVER_SHOWN_S, scene.step_s);
      const handovers = this.past.filter(
        ([t, , , , nodes]) => nodes?.every(Number.isInteger) && t > since,
      );
      const { faults, selected } = this;
      const [paths, topLoad] = [this.paths(), this.topLoad()];
      this.map.draw({
        places,
        links,
        topLoad,
        faults,
        selected,
        paths,
        handovers: handovers.map((each) => each[4]),
      });
      byId("loads").replaceChildren(
        `link load ${percent(topLoad / 100)} `,
        html("i", { class: "ramp" }),
        ` ${percent(topLoad)}`,
      );
      drawInspector(this, links, places);
    }
    byId("clock").textContent =
      clock + (scene.time_scale === 1 ? "" : ` · orbits ×${scene.time_scale}`);
    byId("machine").hidden = !this.live && !this.frames.some((each) => each.emulator);
    for (const panel of [drawSlices, drawDelay, drawLateness, drawEvents]) panel(this);
  }
}
