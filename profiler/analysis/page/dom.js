// Builds elements. Strings only ever become text nodes, so no name can be markup.

/** @typedef {Node | string | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== null));
  return made;
}

/**
 * An element of a drawing.
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string>} attributes
 * @param {SVGElement[]} children
 * @returns {SVGElement}
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * @param {Child} label
 * @param {() => void} action
 */
export function button(label, action) {
  const made = element("button", { type: "button" }, label);
  made.addEventListener("click", action);
  return made;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string} note What the section shows, and how to read it.
 * @param {Child[]} children
 */
export function section(id, title, note, ...children) {
  const heading = element("h2", { id: `${id}-title` }, title);
  const about = element("p", { class: "note" }, note);
  return element("section", { id, "aria-labelledby": heading.id }, heading, about, ...children);
}

/**
 * Buttons of which one is pressed: at first the one at `initial`.
 * @template T
 * @param {string} label
 * @param {[string, T][]} options
 * @param {(value: T) => void} choose
 */
export function choice(label, options, choose, initial = 0) {
  /** @param {number} chosen */
  const press = (chosen) => {
    buttons.forEach((each, i) => each.setAttribute("aria-pressed", String(i === chosen)));
    choose(options[chosen][1]);
  };
  const buttons = options.map(([name], i) => button(name, () => press(i)));
  press(initial);
  return element("div", { class: "choice", role: "group", "aria-label": label }, ...buttons);
}

/**
 * A bar of coloured parts. It only illustrates the figures beside it.
 * @param {[string, number][]} parts The class of each, and its size.
 * @param {number} whole
 */
export function bar(parts, whole) {
  const fills = parts.map(([colour, value]) => {
    const fill = element("i", { class: colour });
    fill.style.width = `${whole > 0 ? (100 * value) / whole : 0}%`;
    return fill;
  });
  return element("span", { class: "bar", "aria-hidden": "true" }, ...fills);
}

/**
 * @param {string} colour
 * @param {string} text
 */
export function swatch(colour, text) {
  return element("span", { class: "swatch" }, element("i", { class: colour }), text);
}
