// Keyboard shortcuts.

/** @param {number} step */
function moveAmongRows(step) {
  const links = [...document.querySelectorAll("a.row-link")];
  const index = links.findIndex((link) => link === document.activeElement);
  const next = links[index < 0 ? 0 : index + step];
  if (next instanceof HTMLElement) next.focus();
}

/** @param {Record<string, () => void>} actions by key, besides those that move among rows */
export function listenForKeys(actions) {
  const down = () => moveAmongRows(1);
  const up = () => moveAmongRows(-1);
  const anywhere = new Map(Object.entries({ ...actions, j: down, k: up }));
  const arrows = new Map(Object.entries({ ArrowDown: down, ArrowUp: up }));
  document.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog[open]")) return;
    const action =
      (target.matches("a.row-link, input[type=search]") && arrows.get(event.key)) ||
      (!target.matches("input, select") && anywhere.get(event.key));
    if (!action) return;
    event.preventDefault();
    action();
  });
}
