// What a click on an edge of the first graph does: it tells the page which of the drawn edges should now be cut.

const PATIENCE_MILLISECONDS = 8000;
// The text around the graph does not shrink during the edits, so that no node moves on the screen.
const STEADY = { verdict: ".verdict", because: ".because", heading: ".leads .heading", legend: ".leads .legend" };

function steady(hold) {
  for (const [name, selector] of Object.entries(STEADY)) {
    const height = hold && document.querySelector(selector)?.getBoundingClientRect().height;
    document.body.style.setProperty(`--${name}-height`, height ? `${height}px` : "0px");
  }
  if (hold) addEventListener("resize", () => steady(false), { once: true });
}

// `data.editing` names the graph that the edits start from.
function editsOf(root, data, send) {
  if (root.editing !== data.editing) {
    Object.assign(root, { editing: data.editing, wishes: new Map() });
    steady(false);
  }
  // A click can come before the page has followed the last one, so each wish is kept until it has come true.
  const { edges } = data.panels[0];
  for (const edge of edges) if (root.wishes.get(edge.id) === Boolean(edge.removed)) root.wishes.delete(edge.id);
  root.classList.toggle("waiting", root.wishes.size > 0);
  const isCut = (edge) => root.wishes.get(edge.id) ?? Boolean(edge.removed);
  return (position) => {
    // The click would be sent with the old address, and undo the step to another question.
    if (window.isLeavingInstance) return;
    root.wishes.set(position, !isCut(edges.find((edge) => edge.id === position)));
    root.classList.add("waiting");
    // Two clicks that undo each other may bring no redraw at all.
    clearTimeout(root.givingUp);
    root.givingUp = setTimeout(() => (root.wishes.clear(), root.classList.remove("waiting")), PATIENCE_MILLISECONDS);
    steady(true);
    send(edges.filter(isCut).map((edge) => edge.id));
  };
}
