// Describes pages as plain data, and edits the document to match. Strings only ever become text
// nodes and attribute values, so nothing that a user wrote is parsed as markup. Elements are kept
// between renderings, and with them the focus, the selection and the scroll position.

const SVG_TAGS = new Set(["svg", "path"]);

/** @type {WeakMap<Node, ViewNode>} */
const drawn = new WeakMap();

/**
 * A prop is an attribute, except for `key` (identity among siblings), `style` (an object),
 * `value` and handlers such as `onclick`. An HTMLElement among the children is left to its owner.
 * @param {string} selector a tag and its classes, such as "td.number"
 * @param {Record<string, unknown>} [props]
 * @param {...View} children
 * @returns {ViewNode}
 */
export function h(selector, props = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const all = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: all || undefined }, children };
}

/**
 * @param {View} view
 * @returns {(ViewNode | HTMLElement | string)[]}
 */
function flatten(view) {
  if (Array.isArray(view)) return view.flatMap(flatten);
  if (typeof view === "number") return [String(view)];
  return view ? [view] : [];
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {unknown} value
 */
function setProp(element, name, value) {
  if (name === "style") {
    // The content security policy refuses the attribute, but allows this.
    for (const old of [...element.style]) element.style.removeProperty(old);
    for (const [property, text] of Object.entries(value ?? {}))
      element.style.setProperty(property, text);
  } else if (name.startsWith("on")) {
    Reflect.set(element, name, value ?? null);
  } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, String(value));
  }
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {ViewNode} node
 */
function update(element, node) {
  const before = drawn.get(element)?.props ?? {};
  drawn.set(element, node);
  for (const name of Object.keys({ ...before, ...node.props }))
    if (name !== "key" && name !== "value" && before[name] !== node.props[name])
      setProp(element, name, node.props[name]);
  render(element, node.children);
  if ("value" in node.props && Reflect.get(element, "value") !== node.props.value)
    Reflect.set(element, "value", node.props.value);
}

/**
 * What an item must share with a node of the document to take its place.
 * @param {ViewNode | string} item
 */
function identity(item) {
  return typeof item === "string" ? "#text" : `${item.tag} ${item.props.key ?? item.props.class}`;
}

/**
 * @param {ViewNode | string} item
 * @param {Node | undefined} spare
 */
function draw(item, spare) {
  if (typeof item === "string") {
    if (spare && spare.nodeValue !== item) spare.nodeValue = item;
    return spare ?? document.createTextNode(item);
  }
  const element =
    /** @type {HTMLElement | undefined} */ (spare) ??
    (SVG_TAGS.has(item.tag)
      ? document.createElementNS("http://www.w3.org/2000/svg", item.tag)
      : document.createElement(item.tag));
  update(element, item);
  return element;
}

/**
 * @param {Element} parent
 * @param {View} view its new contents
 */
export function render(parent, view) {
  const spares = Map.groupBy(parent.childNodes, (child) => {
    const item = child instanceof Text ? "" : drawn.get(child);
    return item === undefined ? "" : identity(item);
  });
  const wanted = flatten(view).map((item) =>
    item instanceof HTMLElement ? item : draw(item, spares.get(identity(item))?.shift()),
  );
  // Removing first means that what stays need not be moved, which would take its focus.
  const kept = new Set(wanted);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  let next = /** @type {Node | null} */ (parent.firstChild);
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {string} id of an element in index.html */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
