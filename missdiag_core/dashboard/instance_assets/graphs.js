// A viewer in the dashboard. Its library is an element of its own, which may arrive later. Edits need edits.js.
export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".viewer");
  if (!root?.isConnected) return;
  root.stopFilling?.();
  if (data.leads) root.stopFilling = fillScreen(root, 260, 720);
  const onEdit = data.editing && editsOf(root, data, (cut) => setTriggerValue("edit", { cut }));
  const call = (root.latest = { data, onEdit });
  const draw = () => root.isConnected && window.drawViewer(root, root.latest.data, root.latest.onEdit);
  if (window.drawViewer) draw();
  else addEventListener("missdiag:viewer", draw, { once: true });
  return () => {
    // Streamlit may also call this for a call that a newer one has replaced.
    if (root.latest !== call) return;
    root.stopFilling?.();
    root.viewer?.destroy();
  };
}
