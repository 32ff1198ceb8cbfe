// The selected node: what it is, its links, and in a live run its ports and rules.

function roleOf(node) {
  const { satellites, gateways, pops, terminals, controllers } = scene.sky;
  if (node < satellites + gateways) return node < satellites ? "satellite" : "gateway";
  const isPop = node >= scene.names.length - pops;
  const roles = [isPop ? "PoP" : `station, ${counted(terminals[node - satellites - gateways], "terminal")}`];
  if (controllers.includes(node)) roles.push(node === view.master ? "master controller" : "standby controller");
  return roles.join(", ");
}

function FaultButton({ kind, nodes, words = "" }) {
  const isSame = (fault) => fault.kind === kind && nodes.every((node) => fault.nodes.includes(node));
  const heal = view.faults.some(isSame);
  const fault = { kind, nodes: nodes.map((node) => scene.names[node]), heal };
  return (
    data.live &&
    html`<button disabled=${!live.mayChange} onClick=${() => live.change("POST", "faults", fault)}>
      ${heal ? "Heal" : "Fail"}${words}
    </button>`
  );
}

function LinkTable({ links }) {
  const { selected, details } = view;
  const far = ({ a, b }) => (a === selected ? b : a);
  const own = links.filter(({ a, b }) => a === selected || b === selected);
  const peers = new Map(own.map((link) => [far(link), link]));
  // A ground link that was cut can be healed after its satellite has moved on.
  for (const { kind, nodes } of view.faults) {
    const peer = far({ a: nodes[0], b: nodes[1] });
    if (kind === "link" && nodes.includes(selected) && !peers.has(peer)) peers.set(peer, { failed: true });
  }
  const row = ([peer, { failed, load, drops, queued }]) => {
    const port = details?.ports.find((each) => each.peer === scene.names[peer]);
    const delay = port?.delay_ms == null ? "" : `, ${port.delay_ms.toFixed(1)} ms`;
    return html`<tr key=${peer}>
      <td>${scene.names[peer]} ${port && html`<small class="tight">port ${port.port}${delay}</small>`}</td>
      <td class="number ${failed ? "bad" : ""}">${failed ? "failed" : percent(load)}</td>
      <td class="number">${queued ?? ""}</td>
      <td class="number ${drops ? "warn" : ""}">${drops ?? ""}</td>
      <td class="number"><${FaultButton} kind="link" nodes=${[selected, peer]} /></td>
    </tr>`;
  };
  return html`<table id="ports">
    <tr>
      <th>link, in ${view.moment}</th>
      ${["load", "queued", "dropped", ""].map((title) => html`<th class="number">${title}</th>`)}
    </tr>
    ${[...peers].sort(([a], [b]) => a - b).map(row)}
  </table>`;
}

function Rules() {
  const { details, detailsProblem } = view;
  if (!details) {
    const why = data.live ? (detailsProblem ?? "Asking for its rules.") : "Rules are not recorded.";
    return html`<p class="soft">${why}</p>`;
  }
  const row = ({ table, priority, match, actions, until_s }) => html`<tr>
    <td class="tight">${table} ${priority}</td>
    <td>
      ${Object.entries(match).map(([name, value]) => `${name}=${value}`).join(" ") || "any"}
      <div class="soft">→ ${actions.join(", ") || "drop"}${until_s && ` until ${until_s} s`}</div>
    </td>
  </tr>`;
  const note = details.connected ? "" : ", which its switch is not taking";
  return html`<h3>Rules <small>${details.rule_count}, by table and priority${note}</small></h3>
    <div class="scroll rules"><table>${details.rules.map(row)}</table></div>`;
}

function Inspector({ links, places }) {
  const { selected } = view;
  const [lon, lat] = places[selected];
  const degrees = (value, sides) => `${Math.abs(value).toFixed(1)}°${sides[Number(value < 0)]}`;
  const troubles = view.faults
    .filter(({ kind, nodes }) => kind !== "link" && nodes.includes(selected))
    .map(({ kind, detail }) => (kind === "weather" ? `rain of ${detail}` : `${kind} fault`));
  return html`<section id="inspector">
    <div class="bar">
      <h2>${scene.names[selected]} <small>${degrees(lat, "NS")} ${degrees(lon, "EW")}</small></h2>
      <span class="push" />
      ${selected < scene.sky.satellites &&
      html`<${FaultButton} kind="satellite" nodes=${[selected]} words=" satellite" />`}
      <button aria-label="Close" onClick=${() => view.select(null)}>×</button>
    </div>
    <p class="soft">${roleOf(selected)} <span class="bad">${troubles.join(", ")}</span></p>
    <${LinkTable} links=${links} />
    <${Rules} />
  </section>`;
}
