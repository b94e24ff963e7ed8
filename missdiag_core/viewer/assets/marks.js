// How nodes and edges look, as vis-network's items, and how large their labels are.
// An edge's label is a node of its own that the edge runs through: vis-network's labels cannot be placed.

const GREY = "#8a8f98";
const FACE = "Helvetica, Arial, sans-serif";
const THEMES = {
  light: { ink: "#262730", paper: "#ffffff", node: "#f0f2f6", source: "#dbe4f3", answer: "#fdf0b8", read: "#f6ee8c", faint: "#6b707a" },
  dark: { ink: "#fafafa", paper: "#0e1117", node: "#262730", source: "#2b3a55", answer: "#574a12", read: "#55521f", faint: "#a4a9b3" },
};
const NODE_TEXT = { size: 14, widest: 128, margin: 5 };
const EDGE_TEXT = { size: 12, widest: 108, margin: 2 };
const PROBABILITY = "#8b6ce6";
const [HURTS, HELPS] = ["#e0481d", "#1d86e0"];
const DASH_DOT = [11, 4, 1, 4];

let ruler;
function textWidth(text, { size }) {
  ruler ??= document.createElement("canvas").getContext("2d");
  ruler.font = `${size}px ${FACE}`;
  return ruler.measureText(text).width;
}

// Breaks after spaces and punctuation, and within a word only if it is too wide alone. The lines are about even.
function wrapped(text, style) {
  const fits = (part, width) => textWidth(part.trimEnd(), style) <= width;
  const letters = (word) => Array.from(new Intl.Segmenter().segment(word), ({ segment }) => segment);
  const words = text.split(/(?<=[ _./-]|[^ ]…)(?<!^[◆★+]+ )/).flatMap((word) => (fits(word, style.widest) ? word : letters(word)));
  const fill = (width) => {
    const lines = [""];
    for (const word of words) {
      if (lines.at(-1) && !fits(lines.at(-1) + word, width)) lines.push("");
      lines[lines.length - 1] += word;
    }
    return lines.map((line) => line.trim());
  };
  let lines = fill(style.widest);
  for (let width = style.widest - 8; lines.length > 1 && width > 40 && fill(width).length === lines.length; width -= 8) {
    lines = fill(width);
  }
  return lines.join("\n");
}

function boxOf(label, style) {
  const lines = label.split("\n");
  const w = Math.max(...lines.map((line) => textWidth(line, style)));
  return { w: w + 2 * style.margin + 2, h: lines.length * style.size + 2 * style.margin + 2 };
}

function nodeLabel(node, probability) {
  return wrapped(node.label, NODE_TEXT) + (node.stand_in ? `\n[${node.stand_in}]` : "") + (probability >= 0.005 ? `\np = ${probability.toFixed(2)}` : "");
}

// It starts with the edge's `weight`, or with its place in the order of removal where `removed` is a number.
function edgeLabel({ label, context, added, inferred, weight, removed }) {
  const start = weight || (Number.isInteger(removed) ? `${removed}.` : "");
  return (start && `${start} `) + (inferred ? "∴ " : "") + wrapped((added ? `${added}: ` : context ? "+ " : "") + label, EDGE_TEXT);
}

function channels(colour) {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

// Opaque, since edges run on underneath a node.
function mixed(colour, other, share) {
  const blend = (value, at) => Math.round((1 - share) * value + share * channels(other)[at]);
  return `#${channels(colour).map((value, at) => blend(value, at).toString(16).padStart(2, "0")).join("")}`;
}

// As WCAG 2 defines it.
function contrast(...colours) {
  const linear = (value) => (value <= 10 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const [first, second] = colours.map((colour) => {
    const [red, green, blue] = channels(colour).map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  });
  return Math.max(first / second, second / first);
}

// An operator's colour, moved towards the ink until small text in it can be read.
function legible(colour, theme) {
  const wanted = theme === THEMES.dark ? 7.5 : 4.8;
  const shades = Array.from({ length: 11 }, (_, step) => mixed(colour, theme.ink, step / 10));
  return shades.find((shade) => contrast(shade, theme.paper) >= wanted);
}

function nodeItem(node, { x, y }, colour, theme) {
  const shaded = node.probability >= 0.005;
  const marked = node.source || node.answer;
  const usual = node.orphan ? theme.paper : node.answer ? theme.answer : node.source ? theme.source : theme.node;
  const background = shaded ? mixed(theme.paper, PROBABILITY, 0.15 + 0.6 * node.probability) : usual;
  const foreign = node.stand_in && legible(colour, theme);
  return {
    id: node.id,
    hidden: node.hidden,
    title: node.title,
    label: nodeLabel(node, node.probability),
    shape: "box",
    x,
    y,
    color: { background, border: foreign || (marked ? theme.ink : GREY) },
    borderWidth: foreign ? 3 : marked ? 2 : 1,
    margin: NODE_TEXT.margin,
    shapeProperties: { borderDashes: foreign ? [3, 3] : node.orphan && [4, 3], borderRadius: node.answer ? 11 : node.source || foreign ? 0 : 5 },
    font: { color: node.orphan && !marked && !shaded ? theme.faint : theme.ink, size: NODE_TEXT.size, face: FACE },
  };
}

function tagId(edge) {
  return `edge ${edge.id}`;
}

// The label and the lines of one edge. A line that can be cut has the edge's position in the instance as `edge`.
function edgeItems(edge, { x, y }, colour, theme) {
  const marked = edge.removed || edge.added ? colour : edge.effect && (edge.effect > 0 ? HURTS : HELPS);
  const ink = marked ? legible(marked, theme) : GREY;
  const faded = edge.unreached || (edge.effect === null && !marked);
  const background = edge.culprit ? ink : edge.read ? theme.read : theme.paper;
  const text = edge.culprit ? theme.paper : edge.unreached ? mixed(theme.faint, theme.paper, 0.35) : marked ? ink : faded ? theme.faint : theme.ink;
  const tag = {
    id: tagId(edge),
    hidden: edge.hidden,
    title: edge.title,
    x,
    y,
    borderWidth: edge.added ? 1.5 : 0,
    shape: "box",
    label: edgeLabel(edge),
    margin: EDGE_TEXT.margin,
    color: { background, border: edge.added ? ink : background },
    shapeProperties: { borderRadius: 3 },
    font: { color: text, size: EDGE_TEXT.size, face: FACE },
  };
  const line = {
    edge: edge.fixed ? undefined : edge.id,
    title: edge.title,
    color: { color: ink, inherit: false, opacity: edge.unreached ? 0.25 : faded ? 0.45 : 1 },
    width: edge.culprit ? 5 : edge.removed || edge.added ? 2.6 : edge.effect ? 2 + 0.03 * Math.abs(edge.effect) : 1.3,
    dashes: edge.removed ? [7, edge.culprit ? 9 : 5] : edge.context && !marked && [1, 4],
    background: { enabled: edge.read, color: theme.read, size: 9, dashes: false },
    // A curve even where it is straight: vis-network draws the background of curves only.
    smooth: { type: "curvedCW", roundness: edge.from === edge.to ? 0.4 : 0 },
  };
  if (!edge.inferred) return { tag, lines: halves(edge, line) };
  // An edge that was withheld keeps its own line, and the rule's runs beside that.
  const withheld = edge.removed || edge.unreached;
  const byRule = {
    title: edge.title,
    color: { color: theme.ink, inherit: false },
    width: 1.3,
    dashes: DASH_DOT,
    smooth: { type: "curvedCW", roundness: withheld ? 0.45 : 0 },
  };
  return { tag, lines: (withheld ? [line, byRule] : [byRule]).flatMap((each) => halves(edge, each)) };
}

function halves(edge, line) {
  // vis-network also lengthens an arrowhead with its line's width, until it covers the label.
  const arrows = { to: { enabled: true, scaleFactor: line.width > 3 ? 0.05 : 0.55 } };
  return [{ ...line, from: edge.from, to: tagId(edge) }, { ...line, from: tagId(edge), to: edge.to, arrows }];
}

// Pairs of a meaning and the CSS of its sample, for the marks that `data` has.
function legendOf(data, theme) {
  const any = (kind, flag) => data.panels.some((panel) => panel[kind].some((item) => item[flag] && !item.hidden));
  const drawn = data.panels.flatMap((panel) => panel.edges);
  const words = data.additions;
  const numbered = drawn.some((edge) => Number.isInteger(edge.removed));
  const unsettled = data.panels.some((panel) => panel.verified === false);
  const dashDot = `linear-gradient(to right, ${theme.ink} 8px, transparent 0 11px, ${theme.ink} 0 13px, transparent 0 16px, ${theme.ink} 0)`;
  const weights = [
    [drawn.some((edge) => edge.effect > 0), `▼ ${data.weighed_by} lost without it`, `border-top: 5px solid ${legible(HURTS, theme)}`],
    [drawn.some((edge) => edge.effect < 0), "▲ gained without it", `border-top: 5px solid ${legible(HELPS, theme)}`],
    [drawn.some((edge) => edge.effect === 0), "no effect", `border-top: 1px solid ${GREY}`],
    [drawn.some((edge) => edge.effect === null), "? untested"],
  ];
  return [
    ["◆ source"],
    ["★ gold answer"],
    any("edges", "removed") && [numbered ? "1. removed, in order" : "removed", `border-top: 3px dashed ${theme.ink}`],
    any("edges", "added") && [`${words.edge_mark}: an edge that is ${words.edge}`, `height: 11px; border: 2px solid ${theme.ink}; border-radius: 3px`],
    any("nodes", "stand_in") && [`[${words.node_mark}] ${words.node}`, `height: 11px; border: 3px dotted ${theme.ink}`],
    (any("edges", "inferred") || any("inferred", "inferred")) && ["∴ inferred by a rule", `height: 2px; background: ${dashDot}`],
    any("edges", "unreached") && ["out of reach", `border-top: 1px solid ${GREY}55`],
    any("edges", "culprit") && [unsettled ? "culprit, perhaps" : "culprit", `height: 11px; border-radius: 3px; background: ${data.panels.length > 1 ? theme.ink : legible(data.panels[0].colour, theme)}`],
    ...weights.map(([present, ...entry]) => present && entry),
    any("nodes", "orphan") && ["no edge left", `height: 11px; border: 1px dashed ${GREY}; border-radius: 4px`],
    any("edges", "context") && ["+ added context", `border-top: 2px dotted ${GREY}`],
    any("edges", "read") && [`${data.retrieves ? "retrieved" : "read"} by ${data.system}`, `height: 9px; background: ${theme.read}`],
    any("nodes", "probability") && [`p: probability from ${data.system}`, `height: 11px; background: ${PROBABILITY}aa`],
  ].filter(Boolean);
}
