// The selected satellite or station: its links, and in a live run its ports, rules and faults.

function faultButton(view, kind, nodes, words) {
  const same = ([other, ...ends]) =>
    other === kind && linkKey(ends[0], ends.at(-1)) === linkKey(nodes[0], nodes.at(-1));
  const heal = view.faults.some(same);
  const fault = { kind, nodes: nodes.map((node) => scene.names[node]), heal };
  const attributes = { onclick: () => view.setFault(fault), disabled: !view.setFault };
  return view.live && html("button", attributes, `${heal ? "Heal" : "Fail"}${words}`);
}

function linkRows(view, links) {
  const { selected, details } = view;
  const far = (a, b) => (a === selected ? b : a);
  const own = links.filter(({ a, b }) => a === selected || b === selected);
  const peers = new Map(own.map((link) => [far(link.a, link.b), link]));
  // A ground link that was cut can be healed after its satellite has moved on.
  for (const [kind, a, b] of view.faults) {
    if (kind === "link" && [a, b].includes(selected) && !peers.has(far(a, b))) {
      peers.set(far(a, b), { failed: true });
    }
  }
  const ports = details?.ports ?? [];
  const rows = [...peers].map(([peer, { failed, load, drops }]) => {
    const port = ports.find((each) => each.peer === scene.names[peer]);
    const state = failed ? "failed" : percent(load) + (drops ? `, ${drops} dropped` : "");
    const cells = [
      cell(scene.names[peer]),
      cell(port?.delay_ms == null ? "" : `${port.delay_ms.toFixed(1)} ms`, "number"),
      cell(state, `number ${failed || drops ? "bad" : ""}`),
      cell(faultButton(view, "link", [selected, peer], ""), "number"),
    ];
    return [port?.port, cells];
  });
  for (const { port, peer } of ports) {
    if (!rows.some(([number]) => number === port)) {
      rows.push([port, [cell(peer ?? "unused", "soft"), cell(""), cell(""), cell("")]]);
    }
  }
  rows.sort(([a], [b]) => (a ?? Infinity) - (b ?? Infinity) || 0);
  return rows.map(([port, cells]) => html("tr", {}, details && cell(`${port ?? ""}`), cells));
}

function ruleList({ live, details }) {
  if (!details) {
    const why = live
      ? "Ports and rules come from Skyslice's controller."
      : "Rules are shown only while a run is up.";
    return [html("p", { class: "soft" }, why)];
  }
  const rows = details.rules.map(({ table, priority, match, actions, until_s }) => {
    const fields = Object.entries(match)
      .map(([name, value]) => `${name}=${value}`)
      .join(" ");
    const until = until_s ? ` until ${until_s} s` : "";
    const text = [
      fields || "any",
      html("div", { class: "soft" }, `→ ${actions.join(", ") || "drop"}${until}`),
    ];
    return html("tr", {}, cell(`${table} ${priority}`, "tight"), cell(text));
  });
  const note = details.connected ? "" : ", which its switch is not taking";
  return [
    html(
      "h3",
      {},
      "Rules ",
      html("small", {}, `${details.rule_count}, by table and priority${note}`),
    ),
    html("div", { class: "scroll rules" }, html("table", {}, rows)),
  ];
}

function drawInspector(view, links, places) {
  const [box, { selected }] = [byId("inspector"), view];
  box.hidden = selected === null;
  // A button that is replaced between press and release would lose the click.
  if (box.hidden || box.querySelector("button:active")) return;
  const [lon, lat] = places[selected];
  const where = ` ${Math.abs(lat).toFixed(1)}°${lat < 0 ? "S" : "N"} ${Math.abs(lon).toFixed(1)}°${lon < 0 ? "W" : "E"}`;
  const scrolled = box.querySelector(".scroll")?.scrollTop ?? 0;
  const focused = [...box.querySelectorAll("button")].indexOf(document.activeElement);
  box.replaceChildren(
    html(
      "div",
      { class: "bar" },
      html("h2", {}, scene.names[selected], html("small", {}, where)),
      html("span", { class: "push" }),
      selected < scene.sky.satellites && faultButton(view, "satellite", [selected], " satellite"),
      html("button", { "aria-label": "Close", onclick: () => view.select(null) }, "×"),
    ),
    html(
      "table",
      { id: "ports" },
      headings(
        ...(view.details ? [["port"]] : []),
        ["link to"],
        [view.details ? "delay" : "", "number"],
        ["load", "number"],
        [""],
      ),
      linkRows(view, links),
    ),
    html("div", { class: "bad", role: "alert" }, view.complaint),
    ...ruleList(view),
  );
  box.querySelector(".scroll")?.scrollTo(0, scrolled);
  box.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}
