// Lays the panels out, and starts the dashboard or the report.

function clockOf({ t }) {
  const parts = [duration(t)];
  if (scene.sky) {
    const date = new Date(Date.parse(scene.sky.start) + 1000 * t * scene.time_scale);
    parts.push(`${date.toISOString().slice(0, 19).replace("T", " ")} UTC`);
  }
  if (scene.time_scale !== 1) parts.push(`orbits ×${scene.time_scale}`);
  return parts.join(" · ");
}

function Panels() {
  const [places, links] = scene.sky ? [placesOf(view.frame), linksOf(view.frame, view.faults)] : [[], []];
  const paths = pathsOver(links);
  const hasMissed = (index) => view.standing?.slices[index].state === "missed";
  const order = [...scene.slices.keys()].sort((a, b) => hasMissed(b) - hasMissed(a));
  return html`<div class="wide">
      <${World} places=${places} links=${links} paths=${paths} />
      <${Pair} paths=${paths} />
      <${Policies} />
      <${Events} />
      <${Machine} />
    </div>
    <div class="side">
      ${view.selected !== null && html`<${Inspector} places=${places} links=${links} />`}
      ${data.live && html`<${Controls} />`}
      <div id="slices">${order.map((index) => html`<${SliceCard} key=${index} index=${index} />`)}</div>
    </div>`;
}

function Page() {
  const { note, isStale } = data.live ? live.status : {};
  const notes = [note, ...(view.notes ?? [])].filter(Boolean);
  return html`<header>
      <h1>Skyslice</h1>
      <span class="name">${document.getElementById("view").dataset.title}</span>
      ${data.live ? html`<${LiveBar} />` : html`<${ReplayBar} />`}
      <span id="clock">${view.frame && clockOf(view.frame)}</span>
    </header>
    <div>${notes.map((text) => html`<p class="note">${text}</p>`)}</div>
    <main class=${isStale ? "stale" : ""}>
      <${Verdict} />
      ${view.frame && html`<${Panels} />`}
    </main>`;
}

function setPrinting(isPrinting) {
  document.documentElement.classList.toggle("printing", isPrinting);
  if (isPrinting) document.getElementById("summary")?.closest("details").setAttribute("open", "");
  Object.assign(view, { isPrinting }).draw();
}

// A page that has stopped must not go on saying "live".
function showOwnFailure() {
  const badge = { textContent: "this page has failed; reload it", className: "badge bad" };
  Object.assign(document.getElementById("phase") ?? {}, badge);
}

addEventListener("unhandledrejection", showOwnFailure);
addEventListener("resize", () => view.draw());
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("(prefers-color-scheme: dark)").onchange = () => view.draw();
view.pair = firstPair();
(data.live ? live : replay).start();
