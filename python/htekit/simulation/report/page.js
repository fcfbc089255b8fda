const element = (id) => document.getElementById(id);
const { ids, base, labels, metrics, specs, config } = JSON.parse(element("setup").textContent);
const tables = await unpacked(element("frames").textContent);
const selects = [...document.querySelectorAll("select.label")];
const frames = new Map();
const drawn = new Map();
let chosen = base;
let drawing = Promise.resolve();

// The value that deflated JSON in base 64 stands for.
function unpacked(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length).map((_, place) => binary.charCodeAt(place));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// A scenario's rows of a frame, with `extra` fields in each.
function rows(name, scenario, extra = {}) {
  if (!tables[name]) return [];
  if (!frames.has(name)) {
    const columns = tables[name];
    const positions = new Map(ids.map((id) => [id, []]));
    columns.scenario.forEach((id, position) => positions.get(id)?.push(position));
    frames.set(name, { columns: Object.entries(columns), positions });
  }
  const { columns, positions } = frames.get(name);
  return positions.get(ids[scenario]).map((position) => ({
    ...Object.fromEntries(columns.map(([field, values]) => [field, values[position]])),
    ...extra,
  }));
}

const heading = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const differing = (scenario, other = chosen) =>
  labels.filter(({ values }) => values[scenario] !== values[other]);
const differences = (scenario) => differing(scenario).length;

// A grid may lack a combination of labels, so this finds the scenario with the given value that
// differs least from the chosen one.
function nearest(label, value) {
  const candidates = [...ids.keys()].filter((scenario) => label.values[scenario] === value);
  return candidates.reduce((best, next) => (differences(next) < differences(best) ? next : best));
}

// The chosen scenario, and those that differ from it in the compared label alone.
function sideBySide() {
  const index = Number(element("compared").value);
  if (index < 0) return [{ scenario: chosen, group: `Scenario ${ids[chosen]}` }];
  const label = labels[index];
  return [...selects[index].options]
    .map(({ value }) => nearest(label, value))
    .filter((scenario) => scenario === chosen || differences(scenario) === 1)
    .map((scenario) => ({ scenario, group: heading(label.phrases[scenario]) }));
}

// Each group's means in the scenarios that differ from its own in the label `against` alone.
function linesOf(name, groups, against) {
  const points = groups.flatMap(({ scenario: own, group }, place) =>
    [...ids.keys()]
      .filter((scenario) => differing(scenario, own).every((label) => label === against))
      .flatMap((scenario) => rows(name, scenario, { group, place, at: against.values[scenario] })),
  );
  return new Set(points.map(({ at }) => at)).size > 1 ? points : [];
}

async function draw(id, name, values) {
  const content = JSON.stringify([name, values]);
  if (drawn.get(id)?.content === content) return;
  drawn.get(id)?.result.finalize();
  const result = await vegaEmbed(element(id), { ...specs[name], data: { values } }, {
    mode: "vega-lite",
    renderer: "svg",
    config,
    actions: { export: true, source: false, compiled: false, editor: false },
    downloadFileName: name,
    scaleFactor: { png: 4, svg: 1 },
  });
  drawn.set(id, { content, result });
  if (id === "best") {
    result.view.addEventListener("click", (_, item) => {
      if (item?.datum?.scenario !== undefined) choose(ids.indexOf(item.datum.scenario));
    });
  }
}

async function drawIfAny(id, values, name = id) {
  element(id).closest("figure").hidden = !values.length;
  if (values.length) await draw(id, name, values);
}

function fillTable(id, table) {
  element(id).closest(".table").hidden = !table.length;
  element(id).replaceChildren();
  for (const { cells } of table) {
    const line = element(id).insertRow();
    cells.forEach((textContent, column) =>
      Object.assign(line.insertCell(), { className: column ? "number" : "", textContent }),
    );
  }
}

async function show() {
  const metric = element("metric").selectedIndex;
  const groups = sideBySide();
  const grouped = (name) =>
    groups.flatMap(({ scenario, group }, place) => rows(name, scenario, { group, place }));
  const described = labels.map(({ phrases }) => phrases[chosen]).join(", ");
  element("scenario").textContent = `Scenario ${ids[chosen]}${described && ": "}${described}`;
  element("mapped").textContent = element("metric").selectedOptions[0].text;
  const best = metrics[metric];
  element("direction").textContent = best ? `The best value is the ${best}.` : "";
  fillTable("medians", rows("medians", chosen));
  fillTable("paired", rows(`paired-${metric}`, chosen));

  await draw("boxes", `boxes-${metric}`, grouped(`boxes-${metric}`));
  await draw("curves", "curves", grouped("curves"));
  // Let the browser paint the first figure before the others are drawn.
  await new Promise((resume) => setTimeout(resume));
  const against = element("against").selectedIndex;
  const panels =
    against === Number(element("compared").value) ? [{ scenario: chosen, group: "" }] : groups;
  const points = against < 0 ? [] : linesOf(`lines-${metric}`, panels, labels[against]);
  await drawIfAny("lines", points, `lines-${metric}-${against}`);
  await drawIfAny("shares", grouped("shares"));
  await drawIfAny("by-benefit", rows("by-benefit", chosen));
  await drawIfAny("by-risk", rows("by-risk", chosen));
  const cells = [...ids.keys()].flatMap((scenario) =>
    rows(`best-${metric}`, scenario, rows("cells", scenario)[0]),
  );
  await drawIfAny("best", cells, `best-${metric}`);
  if (cells.length) await drawn.get("best").result.view.signal("chosen", ids[chosen]).runAsync();
}

function choose(scenario) {
  chosen = scenario;
  selects.forEach((select, index) => (select.value = labels[index].values[chosen]));
  document.body.ariaBusy = "true";
  const latest = (drawing = drawing.then(show).catch(console.error));
  latest.then(() => (document.body.ariaBusy = String(latest !== drawing)));
}

selects.forEach((select, index) =>
  select.addEventListener("change", () => choose(nearest(labels[index], select.value))),
);
for (const id of ["metric", "compared", "against"]) {
  element(id).addEventListener("change", () => choose(chosen));
}
choose(base);
