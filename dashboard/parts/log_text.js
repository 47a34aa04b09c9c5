// The end of a log, as a terminal would leave it but with no colours, in an element of its own.

export const LINES_KEPT = 2000;
const LONGEST_LINE = 4000;

// eslint-disable-next-line no-control-regex
const CONTROLS = /\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]/g;

/**
 * A progress bar redraws itself after a carriage return, so only its last state is kept.
 * @param {string} line
 */
function lastState(line) {
  const start = line.lastIndexOf("\r", line.trimEnd().length - 1) + 1;
  return line.slice(start, start + LONGEST_LINE + 1);
}

/** @param {string} line */
function lineElement(line) {
  const state = lastState(line);
  const element = document.createElement("div");
  element.textContent = state.replace(CONTROLS, "") + (state.length > LONGEST_LINE ? "…" : "");
  return element;
}

export class LogText {
  element = document.createElement("div");
  #unfinished = "";
  #follows = true;
  #lastTop = 0;

  constructor() {
    this.element.className = "log";
    this.element.tabIndex = 0;
    this.element.role = "group";
    this.element.ariaLabel = "The log's text";
    this.element.onscroll = () => this.#noteScroll();
    new ResizeObserver(() => this.#keepUp()).observe(this.element);
  }

  /** Scrolling up stops the following, and reaching the end starts it again. */
  #noteScroll() {
    const { scrollHeight, scrollTop, clientHeight } = this.element;
    if (scrollHeight - scrollTop - clientHeight < 4) this.#follows = true;
    else if (scrollTop < this.#lastTop) this.#follows = false;
    this.#lastTop = scrollTop;
  }

  #keepUp() {
    if (this.#follows) this.element.scrollTop = this.element.scrollHeight;
    this.#lastTop = this.element.scrollTop;
  }

  clear() {
    this.#unfinished = "";
    this.#follows = true;
    this.element.replaceChildren();
  }

  /** @param {string} text */
  append(text) {
    const { element } = this;
    this.#noteScroll();
    if (this.#unfinished) element.lastChild?.remove();
    const lines = (this.#unfinished + text).split("\n").slice(-LINES_KEPT - 1);
    const last = lines.pop() ?? "";
    // A return at the very end has to survive the cutting of a long line.
    this.#unfinished = lastState(last) + (last.endsWith("\r") ? "\r" : "");
    if (this.#unfinished) lines.push(this.#unfinished);
    element.append(...lines.map(lineElement));
    for (let extra = element.childElementCount - LINES_KEPT; extra > 0; extra--)
      element.firstChild?.remove();
    this.#keepUp();
  }
}
