// The world map. It is drawn only when something changes, and repeats from east to west.

const LOAD_SHADES = 12;
const MOST_ZOOM = 16;

class WorldMap {
  constructor(canvas, pick) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.centre = [10, 4];
    this.zoom = 1;
    this.land = new Path2D();
    for (const ring of data.land) {
      this.land.moveTo(ring[0] / 10, ring[1] / 10);
      for (let at = 2; at < ring.length; at += 2)
        this.land.lineTo(ring[at] / 10, ring[at + 1] / 10);
    }
    this.listen(pick);
  }

  listen(pick) {
    const { canvas } = this;
    let grip = null;
    canvas.onpointerdown = (event) => {
      grip = { x: event.clientX, y: event.clientY, centre: this.centre, moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const node = this.nearest(event);
      canvas.title = scene.names[node] ?? "";
      canvas.style.cursor = node === null ? "" : "pointer";
      if (!grip) return;
      const [right, down] = [event.clientX - grip.x, event.clientY - grip.y];
      grip.moved ||= Math.hypot(right, down) > 4;
      if (grip.moved)
        this.look([grip.centre[0] - right / this.scale, grip.centre[1] + down / this.scale]);
    };
    canvas.onpointerup = (event) => {
      if (grip && !grip.moved) pick(this.nearest(event));
      grip = null;
    };
    canvas.onpointercancel = () => (grip = null);
  }

  look(centre, zoom = this.zoom) {
    this.zoom = Math.min(MOST_ZOOM, Math.max(1, zoom));
    const room = Math.max(0, 90 - this.canvas.clientHeight / 2 / this.scale);
    this.centre = [wrapped(centre[0]), Math.min(room, Math.max(-room, centre[1]))];
    if (this.shown) this.draw(this.shown);
  }

  // Turns the map so that a path lies whole in the middle, also across the date line.
  centreOn(nodes) {
    const lons = [];
    for (const node of nodes) {
      const [lon, last = lon] = [this.shown.places[node][0], lons.at(-1)];
      lons.push(last + wrapped(lon - last));
    }
    this.look([(Math.min(...lons) + Math.max(...lons)) / 2, this.centre[1]]);
  }

  get scale() {
    return (this.canvas.clientWidth / 360) * this.zoom;
  }

  // Pixels, for the copy of the place that is nearest the centre.
  pixel([lon, lat]) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { centre, scale } = this;
    return [width / 2 + wrapped(lon - centre[0]) * scale, height / 2 - (lat - centre[1]) * scale];
  }

  nearest({ offsetX, offsetY }) {
    let [best, least] = [null, 14];
    this.pixels?.forEach(([x, y], node) => {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < least) [best, least] = [node, distance];
    });
    return best;
  }

  // `shown` has places, links, topLoad, paths, handovers, faults, the master and the selected node.
  draw(shown) {
    const { canvas, pen } = this;
    this.shown = shown;
    this.style = getComputedStyle(canvas);
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.lineJoin = "round";
    this.pixels = shown.places.map((place) => this.pixel(place));
    // About 1 when satellites are well apart on the screen, and less as they crowd.
    const spacing = (360 * this.scale) / Math.sqrt(scene.sky.satellites);
    this.room = Math.min(1, Math.max(0.12, spacing / 90));
    this.weight = Math.min(1, Math.max(0.55, (360 * this.scale) / 800));
    this.drawLand();
    this.drawLinks(shown.links, shown.topLoad);
    this.drawPaths(shown.paths);
    this.drawFailed(shown.links.filter((link) => link.failed));
    this.drawNodes(shown);
  }

  colour(name) {
    return this.style.getPropertyValue(name);
  }

  drawLand() {
    const { pen, canvas, scale } = this;
    pen.fillStyle = this.colour("--sea");
    pen.fillRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    const [x, y] = this.pixel([0, 0]);
    const land = new Path2D();
    for (const turn of [-360, 0, 360]) {
      land.addPath(this.land, new DOMMatrix([scale, 0, 0, -scale, x + turn * scale, y]));
    }
    pen.fillStyle = this.colour("--land");
    pen.fill(land);
    this.stroke(land, this.colour("--coast"), 0.6);
  }

  // Adds a link to a path, again beyond the map's edge if it crosses it, `aside` pixels to its left.
  trace(path, a, b, aside = 0) {
    const { places } = this.shown;
    const [[x, y], [lon, lat], scale] = [this.pixels[a], places[a], this.scale];
    const points = track(places[a], places[b]).map((p) => [
      x + (p[0] - lon) * scale,
      y - (p[1] - lat) * scale,
    ]);
    const [right, down] = [points.at(-1)[0] - x, points.at(-1)[1] - y];
    const shift = aside / (Math.hypot(right, down) || 1);
    const beyond =
      x + right < 0 ? [360 * scale] : x + right > this.canvas.clientWidth ? [-360 * scale] : [];
    for (const turn of [0, ...beyond]) {
      points.forEach(([px, py], at) =>
        path[at ? "lineTo" : "moveTo"](px + turn + down * shift, py - right * shift),
      );
    }
    return path;
  }

  stroke(path, colour, width, { alpha = 1, dash = [] } = {}) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha });
    this.pen.setLineDash(dash);
    this.pen.stroke(path);
    this.pen.globalAlpha = 1;
  }

  // Shades span the two powers of ten below `topLoad`.
  drawLinks(links, topLoad) {
    const idle = new Path2D();
    const shades = Array.from({ length: LOAD_SHADES + 1 }, () => new Path2D());
    for (const link of links) {
      const level = Math.min(1, Math.max(0, 1 + Math.log10(link.load / topLoad) / 2));
      const loaded = shades[Math.round(level * LOAD_SHADES)];
      this.trace(link.load ? loaded : idle, link.a, link.b);
    }
    this.stroke(idle, this.colour("--idle"), 0.7, { alpha: Math.min(0.4, 0.05 + 0.5 * this.room) });
    shades.forEach((path, shade) => {
      const level = (3 * shade) / LOAD_SHADES;
      const [from, to] = [Math.floor, Math.ceil].map((end) => this.colour(`--load-${end(level)}`));
      const colour = `color-mix(in srgb, ${from}, ${to} ${100 * (level % 1)}%)`;
      this.stroke(path, colour, (1.1 + 0.7 * level) * this.weight);
    });
  }

  // Above the paths, which may be a moment older than the fault.
  drawFailed(links) {
    const failed = new Path2D();
    for (const { a, b } of links) this.trace(failed, a, b);
    this.stroke(failed, this.colour("--sea"), 8 * this.weight);
    this.stroke(failed, this.colour("--bad"), 2.4 * this.weight, { dash: [5, 4] });
  }

  // Slices that share a link run side by side.
  drawPaths(paths) {
    const width = this.weight * Math.min(2.4, 9 / paths.length);
    const traced = paths.map(({ nodes }, index) => {
      const path = new Path2D();
      const aside = (index - (paths.length - 1) / 2) * width;
      nodes.slice(1).forEach((node, at) => this.trace(path, nodes[at], node, aside));
      return path;
    });
    for (const path of traced) this.stroke(path, this.colour("--sea"), width + 2);
    traced.forEach((path, at) =>
      this.stroke(path, sliceColour(paths[at].slice), width),
    );
  }

  discs(nodes, radius) {
    const path = new Path2D();
    for (const node of nodes) {
      const [x, y] = this.pixels[node];
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
    return path;
  }

  drawNodes({ paths, handovers, faults, selected, master }) {
    const { pen } = this;
    const { satellites, gateways, pops, controllers } = scene.sky;
    const nodes = [...this.pixels.keys()];
    const stations = nodes.slice(satellites + gateways);
    const troubled = (...kinds) =>
      faults.filter(({ kind }) => kinds.includes(kind)).map((fault) => fault.nodes[0]);
    pen.fillStyle = this.colour("--rain");
    pen.fill(this.discs(troubled("rain", "weather"), 15 * this.weight));
    const dishes = this.discs(nodes.slice(satellites, satellites + gateways), 1.6 * this.weight);
    this.stroke(dishes, this.colour("--ink"), 0.6 * this.weight);
    pen.fillStyle = this.colour("--satellite");
    pen.globalAlpha = 0.4 + 0.6 * this.room;
    pen.fill(this.discs(nodes.slice(0, satellites), 3 * this.room * Math.sqrt(this.weight) + 0.3));
    pen.globalAlpha = 1;
    pen.fill(
      this.discs(
        paths.flatMap((path) => path.nodes),
        (2 + 1.8 * this.room) * this.weight,
      ),
    );
    for (const [station, , next] of handovers) {
      this.stroke(this.trace(new Path2D(), station, next), this.colour("--warn"), 2);
      this.stroke(this.discs([station], 11 * this.weight), this.colour("--warn"), 2);
    }
    const failed = this.discs(troubled("satellite", "control", "controller"), 8);
    this.stroke(failed, this.colour("--bad"), 2, { dash: [3, 2] });
    const radius = (stations.length > 30 ? 2.8 : 4.2) * this.weight;
    const marks = this.discs(stations.slice(0, stations.length - pops), radius);
    for (const [x, y] of this.pixels.slice(nodes.length - pops))
      marks.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    pen.fillStyle = this.colour("--card");
    pen.fill(marks);
    this.stroke(marks, this.colour("--ink"), 2 * this.weight);
    const chosen = selected === null ? [] : [selected];
    this.stroke(this.discs(chosen, 8), this.colour("--ink"), 1.5);
    const ends = paths.flatMap((path) => [path.nodes[0], path.nodes.at(-1)]);
    const star = (node) => (node === master ? "★ " : controllers.includes(node) ? "☆ " : "");
    this.label(new Set([...chosen, ...ends, ...controllers, ...stations]), star);
  }

  // Names, the most wanted first. One that would cover another is left out.
  label(nodes, prefixOf) {
    const { pen } = this;
    const size = this.weight < 0.7 ? 10 : 12;
    const taken = [];
    pen.font = `600 ${size}px ${this.style.fontFamily}`;
    pen.setLineDash([]);
    Object.assign(pen, {
      fillStyle: this.colour("--ink"),
      strokeStyle: this.colour("--sea"),
      lineWidth: 3.5,
    });
    for (const node of nodes) {
      const letters = [...scene.names[node]];
      const name = letters.length > 24 ? `${letters.slice(0, 23).join("")}…` : scene.names[node];
      const text = prefixOf(node) + name;
      const [[x, y], { width }] = [this.pixels[node], pen.measureText(text)];
      const free = (left) =>
        left > 0 &&
        left + width < this.canvas.clientWidth &&
        taken.every(
          ([from, to, line]) => left > to || left + width < from || Math.abs(y - line) > size + 2,
        );
      const left = [x + 9, x - 9 - width].find(free);
      if (left === undefined) continue;
      taken.push([left - 6, left + width + 6, y]);
      pen.strokeText(text, left, y - 5);
      pen.fillText(text, left, y - 5);
    }
  }
}
