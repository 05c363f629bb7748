// Small helpers. Text enters the page only as text: the content policy forbids parsing markup.
"use strict";

function all(root, selector) {
  return [...root.querySelectorAll(selector)];
}

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** A copy of a template, with the text of each `data-slot` taken from `values`. */
function fillTemplate(template, values) {
  const copy = document.importNode(template.content, true).firstElementChild;
  for (const slot of all(copy, "[data-slot]")) slot.textContent = values[slot.dataset.slot];
  return copy;
}

function thousands(number) {
  return number.toLocaleString("en-US");
}

function counted(count, noun) {
  return `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Scrolls `box`, and nothing around it, until `item` is well inside it. */
function scrollWithin(box, item) {
  const outer = box.getBoundingClientRect();
  const inner = item.getBoundingClientRect();
  const margin = Math.min(48, outer.height / 8);
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    box.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
  if (inner.left < outer.left || inner.right > outer.right) {
    box.scrollLeft += inner.left - outer.left - Math.max(0, outer.width - inner.width) / 2;
  }
}

/** Reads a value, after writing it if one is given. A sandboxed page has no storage, and gets null. */
function stored(storage, name, value) {
  try {
    if (value !== undefined) window[storage].setItem(name, value);
    return window[storage].getItem(name);
  } catch {
    return null;
  }
}
