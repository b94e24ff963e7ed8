// The panels of one graph. They share its places, and zoom, pan and move their nodes in step.

const LARGEST_SCALE = 1.3;
// A graph opens at this scale or more, where its smallest labels have 10 px, unless that takes more than `TALLEST` px.
const LEGIBLE_SCALE = 0.84;
const TALLEST = 900;
const PADDING = 7;

function add(parent, tag, className, text) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text ?? "" }));
}

// The labels' sizes, with room for whatever any panel adds to them, so that one layout serves all.
function measured(data) {
  const { nodes, edges, inferred } = data.panels[0];
  const boxes = nodes.map((node) => ({ x: node.x, y: node.y, ...boxOf(nodeLabel(node, data.ranks_nodes ? 1 : 0), NODE_TEXT) }));
  const longest = { weight: data.weighs_edges && "▼100", removed: data.highest_number, inferred: data.infers_edges };
  const link = (edge) => ({ from: edge.from, to: edge.to, ...boxOf(edgeLabel(edge), EDGE_TEXT) });
  const links = [...edges.map((edge) => ({ ...edge, ...longest })), ...inferred].map(link);
  const area = [...boxes, ...links].reduce((sum, { w, h }) => sum + (w + 10) * (h + 10), 0);
  return { boxes, links, area };
}

class Graph {
  // `shape` is the panel that the layout is made for, in pixels. Unless it is `fixed`, the panel can grow downwards.
  constructor({ boxes, links, area }, shape) {
    const room = Math.max(2.1 * area, Math.min(3.4 * area, shape.w * shape.h), (shape.w * shape.h) / 2.2);
    const widthAt = (height) => Math.sqrt((room * shape.w) / height);
    const legible = Math.max(shape.w / LEGIBLE_SCALE - 4 * PADDING, widthAt(TALLEST));
    const w = Math.min(widthAt(shape.h), shape.fixed ? Infinity : legible);
    Object.assign(this, arrange(boxes, links, { w, h: room / w }));
    const all = [...this.nodes, ...this.tags];
    const span = (axis, size) => {
      const ends = all.flatMap((box) => [box[axis] - box[size] / 2, box[axis] + box[size] / 2]);
      return ends.length ? [Math.min(...ends) - PADDING, Math.max(...ends) + PADDING] : [-50, 50];
    };
    const [[left, right], [top, bottom]] = [span("x", "w"), span("y", "h")];
    this.bounds = { x: (left + right) / 2, y: (top + bottom) / 2, w: right - left, h: bottom - top };
    this.panels = new Set();
    this.showAll();
  }

  // What a panel of this width needs to show it at `scale`, or as large as the width allows.
  heightAt(scale, width) {
    return Math.ceil(Math.min(TALLEST, Math.min(scale, width / this.bounds.w) * this.bounds.h));
  }

  showAll() {
    this.look({ x: this.bounds.x, y: this.bounds.y, zoom: 1 });
  }

  // `zoom` is a multiple of the scale at which a panel shows the whole graph.
  look(view, except) {
    this.view = view;
    for (const panel of this.panels) if (panel !== except) panel.follow();
  }

  // The point `about` stays where it is on the screen.
  zoomBy(factor, about = this.view) {
    const { x, y, zoom: before } = this.view;
    const zoom = Math.min(12, before * factor);
    if (zoom <= 1) this.showAll();
    else this.look({ zoom, x: about.x + ((x - about.x) * before) / zoom, y: about.y + ((y - about.y) * before) / zoom });
  }

  // A node takes its edges' labels along.
  move(box, { x, y }) {
    for (const tag of box.tags ?? []) {
      const share = tag.head === tag.tail ? 1 : tag.head === box ? 1 - tag.along : tag.along;
      Object.assign(tag, { x: tag.x + share * (x - box.x), y: tag.y + share * (y - box.y) });
    }
    Object.assign(box, { x, y });
    for (const panel of this.panels) panel.place([box, ...(box.tags ?? [])]);
  }
}

class Panel {
  constructor(canvas, graph, described, theme) {
    Object.assign(this, { canvas, graph });
    const edges = [...described.edges, ...described.inferred].map((edge, at) => edgeItems(edge, graph.tags[at], described.colour, theme));
    const nodes = [...described.nodes.map((node, at) => nodeItem(node, graph.nodes[at], described.colour, theme)), ...edges.map(({ tag }) => tag)];
    this.ids = new Map([...graph.nodes, ...graph.tags].map((box, at) => [box, nodes[at].id]));
    this.network = new vis.Network(
      canvas,
      { nodes, edges: edges.flatMap(({ lines }) => lines) },
      {
        autoResize: false,
        physics: false,
        layout: { improvedLayout: false },
        nodes: { chosen: false, scaling: { label: { drawThreshold: 1 } } },
        interaction: { zoomView: false, selectable: false, tooltipDelay: 100 },
      },
    );
    this.listen();
    graph.panels.add(this);
    this.resized = new ResizeObserver(() => this.fit());
    this.resized.observe(canvas);
    this.fit();
  }

  listen() {
    const { canvas, graph, network } = this;
    // The wheel scrolls the page, unless Ctrl is held or the graph was just clicked.
    let clicked = false;
    network.on("click", () => (clicked = true));
    canvas.addEventListener("pointerleave", () => (clicked = false));
    const wheel = (event) => {
      if (!clicked && !event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      graph.zoomBy(Math.exp(-within(event.deltaY, 40) / 200), network.DOMtoCanvas({ x: event.offsetX, y: event.offsetY }));
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
    const dragged = ({ nodes: [id] }) => {
      const [box] = [...this.ids].find(([, each]) => each === id) ?? [];
      if (box) graph.move(box, network.getPosition(id));
      else graph.look({ ...network.getViewPosition(), zoom: graph.view.zoom }, this);
    };
    network.on("dragging", dragged);
    network.on("dragEnd", dragged);
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    this.network.setSize(`${width}px`, `${height}px`);
    this.whole = Math.min(LARGEST_SCALE, width / this.graph.bounds.w, height / this.graph.bounds.h);
    this.follow();
  }

  follow() {
    const { x, y, zoom } = this.graph.view;
    this.canvas.classList.toggle("zoomed", zoom > 1);
    if (this.whole) this.network.moveTo({ position: { x, y }, scale: this.whole * zoom });
  }

  place(boxes) {
    for (const box of boxes) this.network.moveNode(this.ids.get(box), box.x, box.y);
  }

  // vis-network's canvas does not follow the paper's width, so a copy of the whole graph is what gets printed.
  copyTo(still, sharpness) {
    if (!this.canvas.clientWidth) return;
    const { x, y, w, h } = this.graph.bounds;
    this.network.setSize(`${Math.ceil(w * sharpness)}px`, `${Math.ceil(h * sharpness)}px`);
    this.network.moveTo({ position: { x, y }, scale: sharpness });
    this.network.redraw();
    const drawn = this.canvas.querySelector("canvas");
    Object.assign(still, { width: drawn.width, height: drawn.height }).getContext("2d").drawImage(drawn, 0, 0);
    still.style.maxWidth = `${w}px`;
    this.fit();
  }

  destroy() {
    this.graph.panels.delete(this);
    this.resized.disconnect();
    this.network.destroy();
  }
}
