// The page's state: which graph is shown, what is selected, and what the search found.

const byId = (id) => document.getElementById(id);
const graphs = JSON.parse(byId("graphs").textContent);
const [before, after] = ["before", "after"].map((stage) => ({ stage, ...buildModel(graphs[stage]) }));
const camera = new Camera(byId("canvas"), byId("scene"));
const state = { model: null, selected: null, matches: [] };

const otherModel = () => (state.model === before ? after : before);

function select(item) {
  state.selected?.element.classList.remove("selected");
  state.selected = item;
  item?.element.classList.add("selected");
  for (const link of state.model.links) link.element.classList.toggle("selected", link.from === item || link.to === item);
  const panel = item ? itemPanel(item, state.model, otherModel(), go) : summaryPanel(state.model, go);
  byId("details").replaceChildren(...panel);
  byId("details").scrollTop = 0;
  const place = state.matches.indexOf(item) + 1;
  const found = place > 0 ? `${place} of ${state.matches.length}` : `${state.matches.length} found`;
  byId("matches").textContent = byId("search").value.trim() ? found : "";
}

function markMatches() {
  const query = byId("search").value.trim().toLowerCase();
  const matches = (item) => query !== "" && item.searchText.includes(query);
  for (const item of state.model.items) item.element.classList.toggle("match", matches(item));
  state.matches = state.model.items.filter(matches);
}

// A graph is laid out and drawn when it is first shown.
function show(model) {
  state.model = model;
  model.bounds ??= layOut(model);
  model.layer ??= drawModel(byId("scene"), model, select);
  byId("scene").replaceChildren(model.layer);
  for (const each of [before, after]) byId(`show-${each.stage}`).setAttribute("aria-pressed", each === model);
  markMatches();
  select(null);
  const top = model.items.find((item) => item.kind === "input") ?? model.items[0];
  camera.moveTo(byId("canvas").clientWidth / 2 - top.x, 24 - top.y, 1);
}

function go(item) {
  if (!state.model.items.includes(item)) show(otherModel());
  select(item);
  camera.centreOn({ x: item.x, y: item.y + item.height / 2 }, Math.max(camera.scale, 0.8));
}

function nextMatch(step) {
  const { matches, selected } = state;
  if (matches.length > 0) go(matches.at((matches.indexOf(selected) + step) % matches.length));
}

for (const model of [before, after]) {
  const button = byId(`show-${model.stage}`);
  button.append(` (${model.nodes.length})`);
  button.addEventListener("click", () => {
    if (model === state.model) return;
    const twin = state.selected && counterparts(state.selected, model)[0];
    if (twin) go(twin);
    else show(model);
  });
}
byId("zoom-in").addEventListener("click", () => camera.zoom(1.5));
byId("zoom-out").addEventListener("click", () => camera.zoom(1 / 1.5));
byId("fit").addEventListener("click", () => camera.fit(state.model.bounds));
byId("search").addEventListener("input", () => {
  markMatches();
  select(null);
  nextMatch(1);
});
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter") nextMatch(event.shiftKey ? -1 : 1);
});
window.addEventListener("keydown", (event) => {
  if (event.key === "Escape") select(null);
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});

byId("title").textContent = graphs.before.name ?? "graph";
document.title = `${byId("title").textContent} \u00b7 vkfuse`;
show(after);
// page.html#words opens with that search.
byId("search").value = decodeURIComponent(location.hash.slice(1));
byId("search").dispatchEvent(new Event("input"));
