// Formats figures for display, and builds elements whose strings are always text, never markup.

export function element(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

/** Splits a message, and turns each pgtandem command between backticks into a code element. */
export function withCommands(text) {
  return text.split(/`(pgtandem [^`\n]*)`/).map((part, index) => (index % 2 ? element('code', {}, part) : part));
}

export function count(figure) {
  return figure.toLocaleString('en-US', { maximumFractionDigits: figure < 10 ? 1 : 0 });
}

export function shortCount(figure) {
  return figure.toLocaleString('en-US', { notation: 'compact', maximumFractionDigits: 1 });
}

export function bytes(figure) {
  const unit = Math.min(4, Math.floor(Math.log2(Math.max(1, figure)) / 10));
  return `${Number((figure / 1024 ** unit).toFixed(1))} ${['B', 'kB', 'MB', 'GB', 'TB'][unit]}`;
}

export function duration(seconds) {
  if (seconds >= 3600) return twoUnits(seconds / 60, 'h', 'min');
  if (seconds >= 60) return twoUnits(seconds, 'min', 's');
  if (seconds > 0 && seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return `${count(seconds)} s`;
}

function twoUnits(figure, large, small) {
  const rest = Math.floor(figure % 60);
  return `${Math.floor(figure / 60)} ${large}${rest ? ` ${rest} ${small}` : ''}`;
}

/** Rounds down, so that 100% means finished. */
export function percent(fraction) {
  return `${Math.floor(fraction * 100)}%`;
}

export function clock(epochSecond) {
  return new Date(epochSecond * 1000).toLocaleTimeString('en-GB');
}

export function dateAndClock(epochSecond) {
  const date = new Date(epochSecond * 1000).toLocaleDateString('en-GB', { day: 'numeric', month: 'short' });
  return `${date}, ${clock(epochSecond)}`;
}
