// Describes elements, and makes the document match a description. This is the only
// code that changes the document. A string only ever becomes a text node, so no markup
// from an item or a model can take effect.

/** @typedef {Tag | string | number | boolean | null | undefined | ViewList} View */
/** @typedef {Array<View>} ViewList */
/** @typedef {Record<string, unknown>} Attributes */

/** Controls that hide or reorder text are made visible, since a person approves what they read. */
const controls = /(?![\t\n\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** State that the user can change too. It is compared with the element, not with the last description. */
const liveProperties = ['value', 'checked', 'indeterminate'];

export class Tag {
  /**
   * @param {string} name
   * @param {Attributes} attributes
   * @param {View[]} children
   */
  constructor(name, attributes, children) {
    this.name = name;
    this.attributes = attributes;
    this.children = children;
  }
}

/**
 * Describes an element, as in h('a.small', {href}, 'text'). The attributes may be left out.
 * Give each member of a list that can change a `key`. A child that is false or empty is not shown.
 * @param {string} selector
 * @param {...(View | Attributes)} rest
 */
export function h(selector, ...rest) {
  const [name, ...classes] = selector.split('.');
  const attributes = rest[0]?.constructor === Object ? /** @type {Attributes} */ (rest.shift()) : {};
  const className = [...classes, attributes.class].filter(Boolean).join(' ');
  return new Tag(name, { ...attributes, class: className || undefined }, /** @type {View[]} */ (rest));
}

/**
 * Names each child by its key, or else by its place. One that is not shown keeps its
 * place, so that its siblings keep their elements when it comes and goes.
 * @param {View} view
 * @param {string} place
 * @param {Map<string, Tag | string>} named
 */
function nameChildren(view, place, named) {
  if (Array.isArray(view)) {
    for (const [i, child] of view.entries()) {
      const key = child instanceof Tag ? child.attributes.key : undefined;
      nameChildren(child, key === undefined ? `${place}/${i}` : `${place}/key ${key}`, named);
    }
  } else if (view instanceof Tag) {
    named.set(`${place} ${view.name}`, view);
  } else if (view || view === 0) {
    named.set(place, String(view).replace(controls, '\ufffd'));
  }
  return named;
}

/** @type {WeakMap<Element, Map<string, ChildNode>>} */
const childrenOf = new WeakMap();
/** @type {WeakMap<Element, Attributes>} */
const attributesOf = new WeakMap();

/**
 * Makes parent's children match view. A node that keeps its name is kept, and with it
 * its focus, selection, scroll position and whether it is open.
 * @param {Element} parent
 * @param {View} view
 * @param {() => void} afterEvent is called after each event handler
 */
export function patch(parent, view, afterEvent) {
  const wanted = nameChildren(view, '', new Map());
  const nodes = childrenOf.get(parent) ?? new Map();
  childrenOf.set(parent, nodes);
  for (const [name, node] of nodes) {
    if (!wanted.has(name)) {
      node.remove();
      nodes.delete(name);
    }
  }

  let next = parent.firstChild;
  for (const [name, child] of wanted) {
    const node = nodes.get(name) ?? (child instanceof Tag ? document.createElement(child.name) : new Text());
    nodes.set(name, node);
    if (node === next) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }

    if (child instanceof Tag) {
      patch(node, child.children, afterEvent); // first, since a select's value needs its options
      patchAttributes(node, child.attributes, afterEvent);
    } else if (node.data !== child) {
      node.data = child;
    }
  }
}

/**
 * @param {HTMLElement} element
 * @param {Attributes} attributes
 * @param {() => void} afterEvent
 */
function patchAttributes(element, attributes, afterEvent) {
  const before = attributesOf.get(element) ?? {};
  attributesOf.set(element, attributes);

  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (name.startsWith('on')) {
      Reflect.set(element, name, typeof value === 'function' ? withAfter(value, afterEvent) : null);
    } else if (liveProperties.includes(name)) {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value);
    } else if (name === 'style') {
      Object.assign(element.style, value); // the content security policy forbids the attribute
    } else if (name !== 'key' && value !== before[name]) {
      setAttribute(element, name, value);
    }
  }
}

/**
 * @param {Function} handler
 * @param {() => void} after
 * @returns {(event: Event) => void}
 */
function withAfter(handler, after) {
  return event => {
    handler(event);
    after();
  };
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {unknown} value
 */
function setAttribute(element, name, value) {
  if (value === false || value === null || value === undefined) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? '' : String(value));
  }
}
