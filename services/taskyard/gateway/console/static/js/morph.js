// Makes the page equal to a fresh copy with the fewest changes, so that focus, scrolling, selections
// and half-written text survive.

const isElement = (node) => node?.nodeType === Node.ELEMENT_NODE;
// A form that calls another RPC is another form, so a focused button never takes on a new meaning.
const keyOf = (node) => `${node.tagName} ${node.getAttribute("id") ?? node.dataset.rpc ?? node.classList[0]}`;

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  copyAttributes(old, fresh);
  const drawsItself = old.tagName.includes("-");
  if (!drawsItself) morphChildren(old, fresh);
}

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const spare = Map.groupBy(old.children, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [isElement(node) && spare.get(keyOf(node))?.shift(), node]);
  for (const unwanted of [...spare.values()].flat()) unwanted.remove();

  let next = old.firstChild;
  const dropNext = () => {
    const dropped = next;
    next = next.nextSibling;
    dropped.remove();
  };
  for (const [kept, node] of pairs) {
    if (kept) {
      while (next && !isElement(next)) dropNext();
      if (kept === next) next = next.nextSibling;
      else old.insertBefore(kept, next);
      morph(kept, node);
    } else if (!isElement(node) && node.isEqualNode(next)) {
      next = next.nextSibling;
    } else {
      old.insertBefore(node, next);
    }
  }
  while (next) dropNext();
}
