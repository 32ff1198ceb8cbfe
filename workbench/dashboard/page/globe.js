// Places on the globe, as [longitude, latitude] in degrees, and what a frame says about links.

const RADIANS = Math.PI / 180;
const wrapped = (degrees) => degrees - 360 * Math.round(degrees / 360);
const bytesOf = (text) => Uint8Array.from(atob(text), (each) => each.charCodeAt(0));

function unitVector([lon, lat]) {
  const flat = Math.cos(lat * RADIANS);
  return [flat * Math.cos(lon * RADIANS), flat * Math.sin(lon * RADIANS), Math.sin(lat * RADIANS)];
}

// The ground track of a straight link. Longitudes run on past ±180, so it never jumps the map.
function track(from, to) {
  const east = wrapped(to[0] - from[0]);
  const steps = Math.ceil(Math.hypot(east, to[1] - from[1]) / 5);
  const [a, b] = [from, to].map(unitVector);
  const points = [from];
  for (let step = 1; step <= steps; step++) {
    const [x, y, z] = a.map((each, axis) => each + ((b[axis] - each) * step) / steps);
    const last = points.at(-1)[0];
    const lon = last + wrapped(Math.atan2(y, x) / RADIANS - last);
    points.push([lon, Math.atan2(z, Math.hypot(x, y)) / RADIANS]);
  }
  return points;
}

function placesOf(frame) {
  const packed = new DataView(bytesOf(frame.places).buffer);
  const degrees = (index) => packed.getInt16(2 * index, true) / 100;
  const length = scene.sky.satellites;
  const satellites = Array.from({ length }, (_, at) => [degrees(2 * at), degrees(2 * at + 1)]);
  return [...satellites, ...scene.sky.stations];
}

// The links that are up, and those that carried something in the frame. Some may have failed.
function linksOf(frame, faults) {
  const lit = bytesOf(frame.lit);
  const lasers = scene.sky.lasers.filter((_, index) => (lit[index >> 3] >> (index & 7)) & 1);
  const links = new Map();
  const link = (a, b) => {
    if (!links.has(linkKey(a, b))) links.set(linkKey(a, b), { a, b, load: 0, drops: 0, queued: 0 });
    return links.get(linkKey(a, b));
  };
  for (const [a, b] of [...lasers, ...frame.ground]) link(a, b).isUp = true;
  for (const { a, b, ...figures } of frame.loads) {
    // A long frame remembers links whose satellites have since moved far away.
    const current = links.has(linkKey(a, b)) || scene.step_s * scene.time_scale <= 100;
    if (current) Object.assign(link(a, b), figures);
  }
  const nodesOf = (kind) => faults.filter((each) => each.kind === kind).map(({ nodes }) => nodes);
  const dead = nodesOf("satellite").flat();
  const cut = new Set(nodesOf("link").map((ends) => linkKey(...ends)));
  for (const [name, each] of links) {
    each.failed = cut.has(name) || dead.includes(each.a) || dead.includes(each.b);
  }
  return [...links.values()];
}
