// Brings what is on the page up to date without taking it from under the reader.

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.id} ${node.className}` : node.nodeName;
}

/** @param {Node} node */
function isSelected(node) {
  const selection = getSelection();

  return Boolean(selection && !selection.isCollapsed && selection.containsNode(node, true));
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function patchAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);

    // The pages' policy refuses a style as an attribute.
    if (name === "style") {
      /** @type {HTMLElement} */ (shown).style.cssText = value || "";
    } else if (value === null) {
      shown.removeAttribute(name);
    } else if (value !== shown.getAttribute(name)) {
      shown.setAttribute(name, value);
    }
  }
}

/**
 * Gives `parent` these children. One that is there already, with the same tag, id and class, stays
 * and keeps its listeners, so whatever has a listener needs an id that tells what it does.
 * Text that is selected stays as it is.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function patch(parent, children) {
  /** @type {Node[]} */
  const spare = [...parent.childNodes];
  const nodes = children.map(fresh => {
    const index = spare.findIndex(node => keyOf(node) === keyOf(fresh));
    const [shown] = index < 0 ? [fresh] : spare.splice(index, 1);
    const isText = !(shown instanceof Element) || shown.matches("p, h3, small");

    if (shown.isEqualNode(fresh) || (isText && isSelected(shown))) return shown;
    if (shown instanceof Element && fresh instanceof Element) {
      patchAttributes(shown, fresh);
      patch(shown, [...fresh.childNodes]);
    } else {
      shown.nodeValue = fresh.nodeValue;
    }
    return shown;
  });

  spare.forEach(node => parent.removeChild(node));
  // Moving a node clears its selection and its focus, so the others move around it.
  nodes.forEach((node, index) => {
    const isInUse = node.parentNode === parent &&
      (isSelected(node) || node.contains(document.activeElement));

    while (isInUse && parent.childNodes[index] !== node) parent.append(parent.childNodes[index]);
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] || null);
  });
}
