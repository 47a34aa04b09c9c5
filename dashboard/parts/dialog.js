import { byId, h, render } from "../lib/view.js";

/**
 * Shows a modal dialog. The focus starts on the harmless button, and Escape presses that too.
 * @param {string} title
 * @param {View} body
 * @param {string} [deed] the label of a button that does harm
 * @returns {Promise<boolean>} whether that one was pressed
 */
export function ask(title, body, deed) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const buttons = [
    h(
      "button.button",
      { autofocus: true, onclick: () => dialog.close() },
      deed ? "Cancel" : "Close",
    ),
    deed && h("button.button.danger.solid", { onclick: () => dialog.close("yes") }, deed),
  ];
  render(dialog, [h("h2", { id: "dialog-title" }, title), body, h("footer", {}, buttons)]);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}
