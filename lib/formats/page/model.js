// A graph in vkfuse's JSON form, as the items and links that the page draws.
// Names come from the model, so they are only ever keys of a Map, and text.

function typeText(value) {
  return `${value.dtype}[${value.shape.join(",")}]`;
}

function nodeLabel(node) {
  return node.name || node.outputs.find((name) => name) || node.op;
}

function nodeItem(node) {
  const members = node.body ?? [node];
  const sources = [...new Set(members.flatMap((member) => member.origins ?? [nodeLabel(member)]))];
  return {
    node, members, sources, kind: "node", label: sources[0] ?? nodeLabel(node),
    inputs: node.inputs, outputs: node.outputs, type: node.types[0],
  };
}

function endItem(kind, name, type) {
  return {
    kind, type, label: name, members: [], sources: [],
    inputs: kind === "output" ? [name] : [], outputs: kind === "input" ? [name] : [],
  };
}

function searchText(item) {
  const members = item.members.flatMap((member) => [member.op, member.name, ...member.outputs]);
  const node = item.node ?? {};
  return [item.label, node.op, node.kernel, node.placement, ...item.sources, ...item.inputs, ...members]
    .join("\n").toLowerCase();
}

function buildModel(graph) {
  const constants = new Map((graph.constants ?? []).map((constant) => [constant.name, constant]));
  const types = new Map([...constants.values(), ...graph.inputs].map((value) => [value.name, typeText(value)]));
  for (const node of graph.nodes.flatMap((outer) => [outer, ...(outer.body ?? [])])) {
    node.outputs.forEach((name, i) => types.set(name, node.types[i]));
  }
  const items = [
    ...graph.inputs.map((input) => endItem("input", input.name, types.get(input.name))),
    ...graph.nodes.map(nodeItem),
    ...graph.outputs.map((name) => endItem("output", name, types.get(name))),
  ];
  const producers = new Map();
  const links = [];
  for (const item of items) {
    item.parents = [...new Set(item.inputs.map((name) => producers.get(name)))].filter(Boolean);
    item.children = [];
    item.searchText = searchText(item);
    for (const parent of item.parents) {
      parent.children.push(item);
      links.push({ from: parent, to: item });
    }
    for (const name of item.outputs) if (name) producers.set(name, item);
  }
  const times = graph.nodes.map((node) => node.microseconds ?? 0);
  return {
    items, links, types, constants, producers,
    nodes: items.filter((item) => item.node),
    totalTime: times.reduce((a, b) => a + b, 0),
    longestTime: times.reduce((a, b) => Math.max(a, b), 0),
  };
}

// The items of the other graph that stand for the same nodes of the user's model.
function counterparts(item, other) {
  if (!item.node) return other.items.filter((end) => end.kind === item.kind && end.label === item.label);
  const sources = new Set(item.sources);
  return other.nodes.filter((candidate) => candidate.sources.some((source) => sources.has(source)));
}
