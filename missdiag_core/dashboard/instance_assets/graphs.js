// A viewer in the dashboard. Its library is an element of its own, which may arrive later.
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".viewer");
  root.stopFilling?.();
  if (data.leads) root.stopFilling = fillScreen(root, 300, 720);
  root.latest = data;
  const draw = () => root.isConnected && window.drawViewer(root, root.latest);
  if (window.drawViewer) draw();
  else addEventListener("missdiag:viewer", draw, { once: true });
  return () => {
    // Streamlit may also call this for data that newer data has replaced.
    if (root.latest !== data) return;
    root.stopFilling?.();
    root.viewer?.destroy();
  };
}
