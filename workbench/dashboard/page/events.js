// The list of events, and how well the machine kept up.

const EVENT_TONES = new Map([
  ["fault", "bad"],
  ["fallback", "bad"],
  ["openflow_error", "bad"],
  ["handover", "warn"],
  ["healed", "good"],
]);
const isAboutFault = ({ kind }) => ["fault", "healed", "revive_failed", "controller"].includes(kind);
const EVENT_FILTERS = {
  "all events": () => true,
  faults: isAboutFault,
  handovers: ({ kind }) => kind === "handover",
  others: (event) => event.kind !== "handover" && !isAboutFault(event),
};

function EventRow({ event }) {
  const { t, kind, subject, detail, nodes } = event;
  const changes = () => Object.entries(JSON.parse(detail)).map(([key, value]) => `${key} = ${value}`);
  const look = () => {
    if (getSelection().type === "Range") return;
    view.seek(t);
    if (scene.sky && nodes.length) view.select(nodes[0]);
  };
  return html`<tr class=${t > view.frame.t && !data.live ? "later" : ""} onClick=${look}>
    <td class="number"><button class="link">${duration(t)}</button></td>
    <td class="tight ${EVENT_TONES.get(kind) ?? ""}">${kind.replaceAll("_", " ")}</td>
    <td>${subject}</td>
    <td>${kind === "change" ? changes().join(", ") : detail}</td>
  </tr>`;
}

function Events() {
  const [filter, setFilter] = useState("all events");
  const events = view.events.filter(EVENT_FILTERS[filter]).reverse();
  const leftOut = (data.event_count ?? 0) - view.events.length;
  const option = ([name, test]) =>
    html`<option value=${name}>${name} (${view.events.filter(test).length})</option>`;
  const row = (event) => html`<${EventRow} key=${event} event=${event} />`;
  return html`<section>
    <div class="bar">
      <h2>Events <small>newest first${leftOut > 0 && `; the ${leftOut} oldest are only in run.db`}</small></h2>
      <select id="filter" class="push" aria-label="Which events" onChange=${(e) => setFilter(e.target.value)}>
        ${Object.entries(EVENT_FILTERS).map(option)}
      </select>
    </div>
    <div class="scroll">
      <table id="events"><${FirstRows} rows=${events} first=${100} columns=${4}>${row}<//></table>
      ${events.length === 0 && html`<p class="soft">None.</p>`}
    </div>
  </section>`;
}

function Machine() {
  if (!data.live && data.engine !== "live") return null;
  const lines = [
    { name: "links, median", key: "late_p50_ms", colour: "--load-0" },
    { name: "99th percentile", key: "late_p99_ms", colour: "--load-2" },
    { name: "switches", key: "switch_ms", colour: "--idle", dash: DASHES[0] },
  ].map((line) => ({ ...line, values: overFrames(({ emulator }) => emulator[0]?.[line.key]) }));
  const busy = view.frame.emulator[0]?.cpu_busy;
  const key = ({ name, colour, dash }) =>
    html`<span><${Key} kind=${dash && "dashed"} colour="var(${colour})" />${name}</span>`;
  return html`<section id="machine">
    <h2>Emulator lateness <small>ms; if it rises, delays are the machine's</small></h2>
    <${Chart} times=${frameTimes()} lines=${lines} empty="Nothing is measured yet." />
    <div class="legend">
      ${lines.map(key)}
      <span class="push">${busy != null && `CPU ${Math.round(100 * busy)}%`}</span>
    </div>
  </section>`;
}
