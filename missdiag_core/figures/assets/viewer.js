// Draws the panels that viewer.py describes. Names only ever become canvas text or textContent, never markup.
function drawViewer(root, data) {
  const GREY = "#8a8f98";
  const FACE = "Helvetica, Arial, sans-serif";
  const THEMES = {
    light: { ink: "#262730", paper: "#ffffff", node: "#f0f2f6", source: "#dbe4f3", answer: "#fdf0b8", read: "#f0e442aa" },
    dark: { ink: "#fafafa", paper: "#0e1117", node: "#262730", source: "#2b3a55", answer: "#574a12", read: "#f0e44266" },
  };
  let networks = [];
  let themeName = pageTheme();
  let enlarged = null;

  // In the dashboard the viewer sits in a frame, and follows the page around it.
  function pageTheme() {
    if (!window.frameElement) return "light";
    const [red] = getComputedStyle(window.frameElement).color.match(/[\d.]+/g);
    return red > 128 ? "dark" : "light";
  }

  function add(parent, tag, className, text) {
    return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text ?? "" }));
  }

  // Opaque, since edges run on underneath a node.
  function tinted(paper, share) {
    const mix = (tint, at) => Math.round(share * tint + (1 - share) * parseInt(paper.slice(1 + 2 * at, 3 + 2 * at), 16));
    return `rgb(${[139, 108, 230].map(mix)})`;
  }

  function styledNode(node, theme) {
    const shaded = node.probability >= 0.005;
    const usual = node.answer ? theme.answer : node.source ? theme.source : theme.node;
    const background = shaded ? tinted(theme.paper, 0.15 + 0.6 * node.probability) : node.orphan ? theme.paper : usual;
    const marked = node.source || node.answer;
    return {
      ...node,
      label: shaded ? `${node.label}\np = ${node.probability.toFixed(2)}` : node.label,
      color: { background, border: marked ? theme.ink : GREY },
      borderWidth: marked ? 2 : 1,
      margin: 5,
      shapeProperties: { borderDashes: node.orphan && [4, 3], borderRadius: node.answer ? 12 : node.source ? 0 : 5 },
      font: { color: node.orphan && !marked && !shaded ? GREY : theme.ink, size: 14, face: FACE },
    };
  }

  // How far parallel edges must bow for their labels to clear each other, in vis-network's measure.
  function roundness(edge, panel) {
    const [from, to] = [edge.from, edge.to].map((id) => panel.nodes[id]);
    const [across, down] = [Math.abs(from.x - to.x), Math.abs(from.y - to.y)];
    const length = Math.hypot(across, down) || 1;
    const gap = Math.min((100 * length) / down, (34 * length) / across);
    return Math.min(0.9, Math.sqrt(0.25 + (Math.abs(edge.bow) * gap) / (0.39 * length)) - 0.5) || 0;
  }

  function styledEdge(edge, panel, theme) {
    const { colour } = panel;
    const loop = edge.from === edge.to;
    const name = edge.context ? `+ ${edge.label}` : edge.label;
    return {
      ...edge,
      label: edge.removed ? `${edge.removed}. ${name}` : name,
      arrows: { to: { enabled: true, scaleFactor: 0.55 } },
      color: { color: edge.removed ? colour : GREY, inherit: false },
      width: edge.removed ? 2.6 : 1.3,
      dashes: edge.removed ? [8, 6] : edge.context && [1, 4],
      background: { enabled: edge.read, color: theme.read, size: 9, dashes: false },
      shadow: { enabled: edge.read && loop, color: "#c9b800", size: 6, x: 0, y: 0 },
      // A curve even where it is straight: vis-network draws the background of curves only.
      smooth: !loop && { type: edge.bow > 0 ? "curvedCW" : "curvedCCW", roundness: roundness(edge, panel) },
      selfReference: { size: 24 + 12 * Math.floor(Math.abs(edge.bow) / 4), angle: Math.PI / 4 + (edge.bow * Math.PI) / 2 },
      font: {
        color: edge.removed ? colour : theme.ink,
        size: edge.removed ? 12 : 11,
        face: FACE,
        strokeWidth: 0,
        background: theme.paper,
      },
    };
  }

  // From the positions and the plain labels alone, so that every panel gets the same view.
  function frame(network, canvas, panel) {
    if (!panel.nodes.length) return;
    const looped = new Set(panel.edges.filter((edge) => edge.from === edge.to).map((edge) => edge.from));
    const span = (axis, reach) => {
      const ends = panel.nodes.flatMap((node) => {
        const half = reach(node.label.split("\n")) + (looped.has(node.id) ? 45 : 0);
        return [node[axis] - half, node[axis] + half];
      });
      return [Math.min(...ends), Math.max(...ends)];
    };
    const [left, right] = span("x", (lines) => 3.9 * Math.max(...lines.map((line) => line.length)) + 14);
    const [top, bottom] = span("y", (lines) => 7.5 * lines.length + 20);
    const scale = Math.min(1.35, canvas.clientWidth / (right - left), canvas.clientHeight / (bottom - top));
    if (scale > 0) network.moveTo({ position: { x: (left + right) / 2, y: (top + bottom) / 2 }, scale });
  }

  function drawPanel(parent, panel, theme, alone) {
    const box = add(parent, "div", panel.feasible ? "panel" : "panel infeasible");
    box.style.setProperty("--operator", panel.colour);
    const heading = add(box, "div", "heading");
    add(heading, "b", "", panel.operator);
    add(heading, "span", "", panel.summary);
    heading.title = panel.summary;
    const canvas = add(box, "div", "canvas");
    const still = add(box, "img", "still");
    still.alt = `The graph under ${panel.operator}`;
    const network = new vis.Network(
      canvas,
      {
        nodes: panel.nodes.map((node) => styledNode(node, theme)),
        edges: panel.edges.map((edge) => styledEdge(edge, panel, theme)),
      },
      {
        physics: false,
        layout: { improvedLayout: false },
        nodes: { scaling: { label: { drawThreshold: 1 } } },
        edges: { scaling: { label: { drawThreshold: 3 } } },
        // The wheel scrolls the page, until a graph is enlarged and has been clicked.
        interaction: { zoomView: false, selectable: false, tooltipDelay: 100 },
      },
    );
    network.on("click", () => network.setOptions({ interaction: { zoomView: alone } }));
    network.on("resize", () => frame(network, canvas, panel));
    network.on("dragEnd", ({ nodes }) => {
      for (const [id, { x, y }] of Object.entries(nodes.length ? network.getPositions(nodes) : {})) {
        networks.forEach((other) => other.moveNode(id, x, y));
      }
    });
    frame(network, canvas, panel);
    // A canvas does not follow the paper's width, so a picture of it is what gets printed.
    if (data.switchable) {
      network.redraw();
      still.src = canvas.querySelector("canvas").toDataURL();
    }
    return network;
  }

  function drawLegend(theme) {
    const legend = add(root, "div", "legend");
    const entry = (text, css) => {
      const item = add(legend, "span", "");
      if (css) add(item, "i", "").style.cssText = css;
      item.append(text);
    };
    const any = (kind, test) => data.panels.some((panel) => panel[kind].some(test));
    entry("◆ source");
    entry("★ gold answer");
    entry("orphaned: no edge left", `height: 11px; border: 1px dashed ${GREY}; border-radius: 4px`);
    entry("support edge", `border-top: 1.5px solid ${GREY}`);
    entry("+ context edge", `border-top: 2px dotted ${GREY}`);
    entry("1. removed, in order", `border-top: 3px dashed ${theme.ink}`);
    if (any("edges", (edge) => edge.read)) entry(`read by ${data.system}`, `height: 9px; background: ${theme.read}`);
    if (any("nodes", (node) => node.probability)) entry(`p: probability from ${data.system}`, "height: 11px; background: #8b6ce6aa");
    if (networks.length === 1) entry("Drag to move; click, then scroll, to zoom.");
  }

  function draw() {
    const theme = THEMES[themeName];
    networks.forEach((network) => network.destroy());
    root.replaceChildren();
    root.style.setProperty("--ink", theme.ink);
    root.style.setProperty("--paper", theme.paper);
    if (data.note) add(root, "p", "note", data.note);
    if (data.switchable) {
      const buttons = add(root, "div", "switch");
      for (const choice of [null, ...data.panels]) {
        const button = add(buttons, "button", "", choice ? choice.operator : "side by side");
        button.setAttribute("aria-pressed", choice === enlarged);
        button.onclick = () => {
          enlarged = choice;
          draw();
        };
      }
    }
    const shown = enlarged ? [enlarged] : data.panels;
    const grid = add(root, "div", shown.length === 1 ? "panels single" : "panels");
    networks = root.networks = shown.map((panel) => drawPanel(grid, panel, theme, shown.length === 1));
    drawLegend(theme);
  }

  draw();
  if (window.frameElement) {
    setInterval(() => {
      if (themeName === pageTheme()) return;
      themeName = pageTheme();
      draw();
    }, 300);
  }
}
