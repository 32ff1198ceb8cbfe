// What the token's holder may do to a live run: change a slice or the allocator, and make faults.

const SLICE_KEYS = ["guaranteed_mbps", "max_mbps", "delta", "priority", "routing"];
// What each kind of fault names, and the other keys that it takes.
const FAULT_KINDS = {
  link: { nodes: ["one end", "the other"] },
  satellite: { nodes: ["satellite"] },
  rain: { nodes: ["station or gateway"], numbers: ["fade_db", "rain_mm_h"] },
  control: { nodes: ["satellite or station"] },
  controller: { nodes: ["its station"], effects: ["kill", "freeze", "cut"] },
};

function Form({ id, action, send, children }) {
  const submit = (event) => {
    event.preventDefault();
    send(new FormData(event.target));
  };
  return html`<form id=${id} onSubmit=${submit}>
    <fieldset disabled=${!live.mayChange}>${children}<button>${action}</button></fieldset>
  </form>`;
}

const Field = ({ title, ...input }) => html`<label>${title ?? input.name}<input ...${input} /></label>`;
const NumberField = (input) => html`<${Field} type="number" step="any" ...${input} />`;
const Choice = ({ name, options, choose }) => html`<label>
  ${name}
  <select name=${name} onChange=${(event) => choose?.(event.target.selectedIndex)}>
    ${options.map((each) => html`<option>${each}</option>`)}
  </select>
</label>`;
const Suggestions = ({ id, names }) =>
  html`<datalist id=${id}>${names.map((name) => html`<option value=${name} />`)}</datalist>`;

function SliceForm() {
  const [index, choose] = useState(0);
  const settings = view.settings(index);
  const send = (form) => {
    const value = (key) => (key === "routing" ? form.get(key) : form.get(key) ? Number(form.get(key)) : null);
    const changed = SLICE_KEYS.filter((key) => value(key) !== settings[key]);
    const path = `api/slices/${encodeURIComponent(settings.name)}`;
    live.change("PATCH", path, Object.fromEntries(changed.map((key) => [key, value(key)])));
  };
  const field = (name) => {
    // A field is filled afresh only when its setting changes.
    const input = { name, defaultValue: settings[name] ?? "", key: `${index} ${name} ${settings[name]}` };
    return name === "routing" ? html`<${Field} list="routers" ...${input} />` : html`<${NumberField} ...${input} />`;
  };
  return html`<${Form} id="change-slice" action="Change the slice" send=${send}>
    <${Choice} name="slice" options=${scene.slices.map(({ name }) => name)} choose=${choose} />
    ${SLICE_KEYS.map(field)}
    <${Suggestions} id="routers" names=${data.live.routers} />
  <//>`;
}

function AllocatorForm() {
  const acting = view.frame?.windows.find(({ is_shadow }) => !is_shadow)?.allocator;
  const send = (form) => live.change("PATCH", "api/slicing", { allocator: form.get("allocator") });
  return html`<${Form} id="change-allocator" action="Change the allocator" send=${send}>
    <${Field} name="allocator" list="allocators" placeholder=${acting} required />
    <${Suggestions} id="allocators" names=${data.live.allocators} />
  <//>`;
}

function FaultForm() {
  const [index, choose] = useState(0);
  const [kind, { nodes, numbers = [], effects }] = Object.entries(FAULT_KINDS)[index];
  const send = (form) => {
    const given = ["duration_s", ...numbers].filter((key) => form.get(key));
    live.change("POST", "faults", {
      kind,
      nodes: form.getAll("node").map((name) => scene.names[nodeNamed(name)] ?? name),
      ...Object.fromEntries(given.map((key) => [key, Number(form.get(key))])),
      ...(effects && { effect: form.get("effect") }),
    });
  };
  return html`<${Form} id="start-fault" action="Start the fault" send=${send}>
    <${Choice} name="fault" options=${Object.keys(FAULT_KINDS)} choose=${choose} />
    ${nodes.map((title) => html`<${Field} name="node" title=${title} list="nodes" required />`)}
    ${effects && html`<${Choice} name="effect" options=${effects} />`}
    ${["duration_s", ...numbers].map((name) => html`<${NumberField} key=${name} name=${name} />`)}
  <//>`;
}

function Controls() {
  const faults = view.faults.filter(({ kind }) => kind !== "weather");
  const row = ({ kind, nodes }) => html`<tr>
    <td><span class="bad">${kind} fault</span> ${nodes.map((node) => scene.names[node]).join(" – ")}</td>
    <td class="number"><${FaultButton} kind=${kind} nodes=${nodes} /></td>
  </tr>`;
  const forms = () => html`${scene.protocol === "openflow" && html`<${SliceForm} /><${AllocatorForm} />`}
    <${FaultForm} />`;
  const title = html`<h2>Change the run</h2>
    ${!live.hasToken && html`<small>Watching only: changes need the whole address that the run printed.</small>`}`;
  return html`<section id="controls" class="card">
    <${Fold} title=${title}>${forms}<//>
    <table id="faults">${faults.map(row)}</table>
  </section>`;
}
