// A viewer in the dashboard. Its library is an element of its own, which may arrive later.
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".viewer");
  if (!root?.isConnected) return;
  root.stopFilling?.();
  if (data.leads) root.stopFilling = fillScreen(root, 260, 720);
  const call = (root.latest = { data });
  const draw = () => root.isConnected && window.drawViewer(root, root.latest.data);
  if (window.drawViewer) draw();
  else addEventListener("missdiag:viewer", draw, { once: true });
  return () => {
    // Streamlit may also call this for a call that a newer one has replaced.
    if (root.latest !== call) return;
    root.stopFilling?.();
    root.viewer?.destroy();
  };
}
