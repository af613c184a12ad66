// Making and updating elements. Text only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean>} Attributes */

/** Control characters, and the marks that reorder the text around them. */
const UNSEEN = /[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} text */
export function visible(text) {
  return text.replace(UNSEEN, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** @param {Child[]} children */
function nodes(children) {
  return children.flatMap((child) => (typeof child === 'string' ? new Text(visible(child)) : child || []));
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
export function html(tag, attributes, ...children) {
  const named = typeof attributes === 'string' ? { class: attributes } : attributes;
  return fill(document.createElement(tag), named, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @template {HTMLElement} E @param {string} id @param {new () => E} kind */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (element instanceof kind) return element;
  throw new Error(`the page has no #${id}`);
}

/** @param {string} id */
export function part(id) {
  return byId(id, HTMLElement);
}

/**
 * Gives `parent` these children by changing only what differs, so that focus and a selection of
 * text last. Listeners are not carried over: put them on `parent`, with `onPress`.
 * @param {Node} parent @param {Child[]} children
 */
export function update(parent, ...children) {
  const [old, wanted] = [[...parent.childNodes], nodes(children)];
  old.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((next, index) => {
    const node = old[index];
    if (!node) parent.appendChild(next);
    else if (node.nodeName !== next.nodeName) node.replaceWith(next);
    else if (!node.isEqualNode(next)) imitate(node, next);
  });
}

/** @param {Node} node @param {Node} model */
function imitate(node, model) {
  if (node instanceof Element && model instanceof Element) {
    for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of model.attributes) node.setAttribute(name, value);
    update(node, ...model.childNodes);
  } else {
    node.nodeValue = model.nodeValue;
  }
}

/** Shows the element with this text, or hides it. @param {HTMLElement} element @param {string} text */
export function say(element, text) {
  element.hidden = !text;
  update(element, text);
}

/** @param {HTMLElement} parent @param {(value: string) => void} react Gets the pressed button's value. */
export function onPress(parent, react) {
  parent.addEventListener('click', ({ target }) => {
    const button = target instanceof Element && target.closest('button');
    if (button) react(button.value);
  });
}
