// A viewer in the dashboard. Its library is an element of its own, which may arrive later.
export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".viewer");
  if (!root?.isConnected) return;
  root.stopFilling?.();
  if (data.leads) root.stopFilling = fillScreen(root, 260, 720);
  if (data.leads) bringIntoView(root, data.subject);
  const onEdit = data.editing && editsOf(root, data, (cut) => setTriggerValue("edit", { cut, editing: data.editing }));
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

// A table or the list can change the question, the system or the edit from far below. A click on an edge moves nothing.
function bringIntoView(root, subject) {
  const question = document.querySelector(".st-key-question");
  const changed = root.subject && root.subject !== subject && !root.wishes?.size;
  if (changed && question.getBoundingClientRect().top < 40) question.scrollIntoView();
  root.subject = subject;
}
