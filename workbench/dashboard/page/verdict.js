// Is each SLA met, where not, and why; and whether each policy helped.

const TONES = {
  met: "good",
  missed: "bad",
  "not shown": "warn",
  helped: "good",
  worse: "bad",
  mixed: "warn",
};
const OBJECTIVES = {
  rtt_ms: ["round trip", (ms) => `${rounded(ms)} ms`],
  jitter_ms: ["jitter", (ms) => `${rounded(ms)} ms`],
  loss: ["loss", percent],
  throughput_mbps: ["throughput", (mbps) => `${rounded(mbps)} Mbit/s`],
  availability: ["availability", (share) => `${Number((100 * share).toFixed(3))}%`],
};

const Badge = ({ state }) => html`<span class="badge ${TONES[state] ?? ""}">${state}</span>`;

function figureOf({ objective, measured, limit, state }) {
  if (measured == null) return state === "missed" ? "too many lost" : "–";
  const [, written] = OBJECTIVES[objective];
  const looksMet = state === "missed" && written(measured) === written(limit);
  return `${looksMet ? (measured > limit ? "just over " : "just under ") : ""}${written(measured)}`;
}

function Objective({ verdict: { objective, limit, is_floor, slice } }) {
  const [name, written] = OBJECTIVES[objective];
  const share = objective === "rtt_ms" ? ` at p${view.standing.slices[slice].percentile}` : "";
  return html`${name}${share}${" "}<span class="tight">${is_floor ? "≥" : "≤"} ${written(limit)}</span>`;
}

// Of one objective's verdicts: a miss if there is one, and of those the figure that is furthest out.
function worstOf(verdicts) {
  const missed = verdicts.filter(({ state }) => state === "missed");
  const badness = ({ measured, is_floor, state }) =>
    measured == null ? (state === "missed" ? 1 : -1) * Infinity : is_floor ? -measured : measured;
  return (missed.length ? missed : verdicts).reduce((a, b) => (badness(b) > badness(a) ? b : a));
}

function SliceVerdict({ index, state, verdicts }) {
  const stations = (rows) => new Set(rows.map(({ station }) => station)).size;
  const where = stations(verdicts.filter((each) => each.state === state));
  const objectives = [...Map.groupBy(verdicts, ({ objective }) => objective).values()].map(worstOf);
  return html`<tr>
    <th><${SliceName} index=${index} /></th>
    <td class="tight">
      <${Badge} state=${state} />
      ${verdicts.length > 0 && ` at ${where} of ${counted(stations(verdicts), "station")}`}
    </td>
    <td>
      ${objectives.map(
        (worst) => html`<span class="objective">
          <${Objective} verdict=${worst} />, worst${" "}
          <b class="tight ${TONES[worst.state]}">${figureOf(worst)}</b>
        </span>`,
      )}
    </td>
  </tr>`;
}

function VerdictRows({ id, verdicts }) {
  const look = ({ station, since_s }) => {
    if (since_s != null) view.seek(since_s);
    if (scene.sky && scene.names.includes(station)) view.select(scene.names.indexOf(station));
  };
  const row = (each) => html`<tr>
    <td><${SliceName} index=${each.slice} /></td>
    <td><button class="link" onClick=${() => look(each)}>${each.station}</button></td>
    <td><${Objective} verdict=${each} /></td>
    <td class="number ${TONES[each.state]}"><b>${figureOf(each)}</b></td>
    <td class="cause">${each.cause ? each.detail : "met"}</td>
  </tr>`;
  return html`<table id=${id} class="stacks">
    <tr class="head">
      <th>slice</th><th>station</th><th>objective</th><th class="number">measured</th><th>why</th>
    </tr>
    <${FirstRows} rows=${verdicts} first=${12} columns=${5}>${row}<//>
  </table>`;
}

function Verdict() {
  const { standing } = view;
  if (!standing) return html`<section id="verdict"><h2>The verdict has yet to come</h2></section>`;
  const slices = standing.slices.map((each, index) => ({
    ...each,
    index,
    verdicts: each.verdicts.map((verdict) => ({ ...verdict, slice: index })),
  }));
  const order = ["missed", "not shown", "met", "no SLA"];
  const byState = (a, b) => order.indexOf(a.state) - order.indexOf(b.state);
  const verdicts = slices.flatMap((each) => each.verdicts);
  const misses = verdicts.filter(({ cause }) => cause && cause !== "incomplete").sort(byState);
  const promised = slices.filter(({ state }) => state !== "no SLA");
  const alike = promised.filter(({ state }) => state === standing.state).length;
  const headline = {
    met: "Every SLA is met",
    missed: `SLA missed in ${alike} of ${counted(promised.length, "slice")}`,
    "not shown": `SLA not shown either way in ${alike} of ${counted(promised.length, "slice")}`,
    "no SLA": "No slice has an SLA",
  }[standing.state];
  const every = () => html`<${VerdictRows} verdicts=${verdicts} />`;
  return html`<section id="verdict" class="${TONES[standing.state] ?? ""}-edge">
    <h2 class="headline ${TONES[standing.state] ?? ""}">
      ${headline} <small>for ${view.whole}, up to ${duration(standing.until_s)}</small>
    </h2>
    ${promised.length === 0
      ? html`<p class="soft">Give one a table such as <code>sla = { rtt_ms = 150 }</code>.</p>`
      : html`<table id="slas" class="stacks">
          ${slices.toSorted(byState).map((each) => html`<${SliceVerdict} key=${each.index} ...${each} />`)}
        </table>`}
    ${misses.length > 0 &&
    html`<h3>Where, and why</h3><${VerdictRows} id="misses" verdicts=${misses} />`}
    ${verdicts.length > misses.length &&
    html`<${Fold} id="verdicts" title="All ${counted(verdicts.length, "verdict")}">${every}<//>`}
  </section>`;
}

function Policies() {
  const policies = view.standing?.policies ?? [];
  const row = ({ job, policy, subject, help, baseline, text }) => html`<tr>
    <td><b>${policy}</b>${" "}<small>${job}, ${subject}</small></td>
    <td class="tight"><${Badge} state=${help} /></td>
    <td class="cause">${baseline && html`<span class="soft">Against ${baseline}: </span>`}${text}</td>
  </tr>`;
  return (
    policies.length > 0 &&
    html`<section>
      <h2>Did the policies help? <small>over ${view.whole}</small></h2>
      <table id="policies" class="stacks">
        <${FirstRows} rows=${policies} first=${8} columns=${3}>${row}<//>
      </table>
    </section>`
  );
}
