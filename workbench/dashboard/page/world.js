// The map's panel: the pair to follow, the search, and the legend.

const HANDOVER_SHOWN_S = 3;
const foldedNames = scene.names.map((name) => name.toLowerCase());

// Case counts only where it tells two names apart. −1 if there is none.
function nodeNamed(text) {
  const exact = scene.names.indexOf(text.trim());
  return exact >= 0 ? exact : foldedNames.indexOf(text.trim().toLowerCase());
}

// These lists are long and never change, so the same elements are given each time.
const stationOptions = [0, 1].map(() =>
  scene.ends.map((node) => html`<option value=${node}>${scene.names[node]}</option>`),
);
const nodeSuggestions = html`<${Suggestions} id="nodes" names=${scene.names} />`;

// The top of the scale of loads: 1, 10 or 100%, whichever the busiest link needs.
function topLoad() {
  const over = (top) => view.frames.some(({ loads }) => loads.some(({ load }) => load > top));
  return [0.01, 0.1].find((top) => !over(top)) ?? 1;
}

function Search({ map }) {
  const [problem, setProblem] = useState("");
  const search = ({ target: { value } }) => {
    const [node, text] = [nodeNamed(value), value.trim().toLowerCase()];
    setProblem(foldedNames.some((name) => name.includes(text)) ? "" : "Nothing has that name.");
    // What a part of the name opened on the way must not stay open.
    view.select(node < 0 ? null : node);
    if (node >= 0 && map.current.zoom > 1) map.current.look(map.current.shown.places[node]);
  };
  return html`<span id="not-found" class="warn push" role="status">${problem}</span>
    <input id="find" list="nodes" placeholder="Find by name" aria-label="Find by name" onInput=${search} />
    ${nodeSuggestions}`;
}

function MapLegend({ top }) {
  const { gateways, pops, controllers } = scene.sky;
  const hasRain = view.faults.some(({ kind }) => ["rain", "weather"].includes(kind));
  const entry = (kind, words, colour) => html`<span><${Key} kind=${kind} colour=${colour} />${words}</span>`;
  const standbys = controllers.filter((node) => node !== view.master).map((node) => scene.names[node]);
  return html`<div class="legend">
    <span>link load ${percent(top / 100)} <i class="ramp" /> ${percent(top)}</span>
    ${entry("ring", "station", "var(--ink)")}
    ${gateways > 0 && entry("ring small", "gateway", "var(--ink)")}
    ${pops > 0 && entry("square", "PoP", "var(--ink)")}
    ${entry("ring", "handover", "var(--warn)")}
    ${entry("dashed", "failed", "var(--bad)")}
    ${hasRain && entry("rain", "rain")}
    ${controllers.length > 0 && html`<span id="master">★ controller: ${scene.names[view.master]}</span>`}
    ${standbys.length > 0 && html`<span>☆ standby: ${standbys.join(", ")}</span>`}
    <span class="push">Made with Natural Earth</span>
  </div>`;
}

function World({ places, links, paths }) {
  const [canvas, map, top] = [useRef(), useRef(), topLoad()];
  useLayoutEffect(() => {
    if (!scene.sky) return;
    map.current ??= new WorldMap(canvas.current, (node) => view.select(node));
    const since = view.frame.t - Math.max(HANDOVER_SHOWN_S, scene.step_s);
    const isUp = ([station, , next]) =>
      links.some(({ a, b, isUp }) => isUp && linkKey(a, b) === linkKey(station, next));
    const recent = view.past.filter(({ t, kind }) => kind === "handover" && t > since);
    const handovers = recent.map(({ nodes }) => nodes).filter(isUp);
    const { faults, selected, master } = view;
    map.current.draw({ places, links, paths, handovers, faults, selected, master, topLoad: top });
    if (view.wantsPathCentred && paths.length) {
      view.wantsPathCentred = false;
      map.current.centreOn(paths[0].nodes);
    }
  });
  const zoom = (by) => () =>
    map.current.look(places[view.selected] ?? map.current.centre, map.current.zoom * by);
  const picker = (id, end) => {
    const choose = (event) => {
      const node = Number(event.target.value);
      // With PoPs, a station talks only to its own.
      const pop = scene.sky?.pop_of[scene.ends.indexOf(node)];
      const pair = view.pair.with(end, node);
      view.choosePair(...(pop === undefined ? pair : pair.with(1 - end, pop)));
    };
    return html`<select id=${id} value=${view.pair[end]} onChange=${choose}>${stationOptions[end]}</select>`;
  };
  return html`<section id="world">
    <div class="bar">
      <label>Paths from ${picker("source", 0)}</label>
      <label>to ${picker("destination", 1)}</label>
      ${scene.sky &&
      html`<${Search} map=${map} />
        <button aria-label="Zoom out" onClick=${zoom(0.5)}>−</button>
        <button aria-label="Zoom in" onClick=${zoom(2)}>+</button>`}
    </div>
    ${scene.sky &&
    html`<canvas id="map" ref=${canvas} role="img" aria-label="Map of the constellation" />
      <${MapLegend} top=${top} />`}
  </section>`;
}
