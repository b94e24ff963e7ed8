// Streamlit sends a box's text only when it loses the focus, which the Back button never makes it do.
export default ({ data: { key, saved } }) => {
  const name = `missdiag:${key}`;
  const send = (box) => box.dispatchEvent(new FocusEvent("focusout", { bubbles: true }));

  function attach(tries) {
    const box = document.querySelector(`.st-key-${key} :is(textarea, input)`);
    if (!box) return tries && setTimeout(attach, 50, tries - 1);
    if (sessionStorage.getItem(name) === saved) sessionStorage.removeItem(name);
    if (box.oninput) return;
    box.oninput = () => {
      // The last keys may not reach the server before the page is left. They are sent when it is next opened.
      sessionStorage.setItem(name, box.value);
      setTimeout(send, 0, box);
    };
    const unsent = sessionStorage.getItem(name);
    if (unsent !== null) {
      // React takes no notice of a value that is set on the element itself.
      Object.getOwnPropertyDescriptor(box.constructor.prototype, "value").set.call(box, unsent);
      box.dispatchEvent(new Event("input", { bubbles: true }));
    }
  }
  attach(200);
};
