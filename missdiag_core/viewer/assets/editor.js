// Cutting and restoring edges: by a click on a line or its label, or through a button that lies over each label.

// How far from an edge a finger may land, in pixels.
const FINGER = [0, 7, 14];
const KEYS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

// `root.onEdit` gets the position of the edge that was chosen.
function makeEditable(root, panel, described) {
  const { network, canvas } = panel;
  const visible = described.edges.filter((edge) => !edge.hidden && !edge.fixed);
  const byTag = new Map(visible.map((edge) => [tagId(edge), edge.id]));
  const edgeAt = (point) => {
    const node = network.getNodeAt(point);
    return node === undefined ? network.body.edges[network.getEdgeAt(point)]?.options.edge : byTag.get(node);
  };
  const choose = ({ x, y }, byFinger) => {
    const ring = (radius) => Array.from({ length: 8 }, (_, at) => ({ x: x + radius * Math.cos(at * 0.785), y: y + radius * Math.sin(at * 0.785) }));
    const edge = (byFinger ? FINGER.flatMap(ring) : [{ x, y }]).map(edgeAt).find((each) => each !== undefined);
    if (edge !== undefined) root.onEdit(edge);
  };
  network.on("click", ({ pointer, event }) => choose(pointer.DOM, event.pointerType === "touch"));
  // Where a finger scrolls the page, vis-network gets no event, and a tap comes here.
  canvas.onclick = ({ target, offsetX, offsetY }) => target === canvas && choose({ x: offsetX, y: offsetY }, true);
  canvas.onpointermove = ({ clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect();
    canvas.style.cursor = edgeAt({ x: clientX - left, y: clientY - top }) === undefined ? "" : "pointer";
  };

  const layer = add(canvas, "div", "edges");
  const buttons = visible.map((edge) => {
    const ariaLabel = `${edge.removed ? "Restore" : "Cut"} ${edge.title}`;
    const onclick = () => root.onEdit(edge.id);
    return Object.assign(add(layer, "button", "edge"), { edge: edge.id, ariaLabel, onclick, tabIndex: -1 });
  });
  const place = () =>
    visible.forEach((edge, at) => {
      const tag = network.body.nodes[tagId(edge)];
      const { x, y } = network.canvasToDOM(tag);
      const [w, h] = [tag.shape.width, tag.shape.height].map((size) => size * network.getScale());
      buttons[at].style.cssText = `left: ${x - w / 2}px; top: ${y - h / 2}px; width: ${w}px; height: ${h}px`;
    });
  network.on("afterDrawing", place);
  // Tab stops at one edge only, so that it can get past the graph.
  const stopAt = (chosen) => buttons.forEach((button) => (button.tabIndex = button === chosen ? 0 : -1));
  layer.addEventListener("focusin", ({ target }) => {
    stopAt(target);
    const { x, y } = network.body.nodes[tagId({ id: target.edge })];
    const seen = network.canvasToDOM({ x, y });
    const hidden = seen.x < 0 || seen.y < 0 || seen.x > canvas.clientWidth || seen.y > canvas.clientHeight;
    if (hidden && panel.graph.view.zoom > 1) panel.graph.look({ ...panel.graph.view, x, y });
  });
  layer.onkeydown = (event) => {
    if (!KEYS[event.key]) return;
    event.preventDefault();
    const fromLeft = buttons.toSorted((first, second) => first.offsetLeft - second.offsetLeft);
    fromLeft.at((fromLeft.indexOf(event.target) + KEYS[event.key]) % buttons.length).focus({ preventScroll: true });
  };
  const again = buttons.find((button) => button.edge === root.refocus);
  stopAt(again ?? buttons[0]);
  again?.focus({ preventScroll: true });
}

// With no server, the graphs are those of `data.stored`: `complete`, one for each edge that has a single cut, and perhaps
// `pinned`. Shows the first of them, and returns what a click on an edge then does.
function storedEdits(viewer) {
  const { stored, panels: [blank] } = viewer.data;
  viewer.showStored = (name) => {
    const { removed, unreached, orphans, ...heading } = stored[(viewer.shownStored = name)];
    const edges = blank.edges.map((edge) => ({ ...edge, removed: removed.includes(edge.id), unreached: unreached.includes(edge.id) }));
    const nodes = blank.nodes.map((node) => ({ ...node, orphan: orphans.includes(node.id) }));
    viewer.data.panels = [{ ...blank, ...heading, edges, nodes }];
    if (viewer.planned) viewer.draw(viewer.planned);
  };
  // The heading has room for the longest answer, so that the graph stays where it is.
  viewer.root.style.setProperty("--reply-lines", Math.max(...Object.values(stored).map(({ said }) => said.split("\n").length)));
  viewer.showStored(stored.pinned ? "pinned" : "complete");
  return (edge) => {
    const { edits } = stored[viewer.shownStored];
    viewer.showStored(edits.length === 1 && edits[0] === edge ? "complete" : edge);
  };
}

function drawWaysBack(viewer) {
  const ways = add(viewer.root, "div", "switch");
  for (const [name, title] of Object.entries({ pinned: "The pinned edit", complete: "The complete graph" })) {
    if (!viewer.data.stored[name]) continue;
    const button = Object.assign(add(ways, "button", name, title), { ariaPressed: viewer.shownStored === name });
    button.onclick = () => {
      viewer.showStored(name);
      viewer.root.querySelector(`.switch .${name}`).focus();
    };
  }
}
