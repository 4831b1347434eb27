// Draws one series over time. The line is broken where the value was unknown.

import { bytes, clock, count, duration, shape, shortCount } from './text.js';

const LEFT = 50;
const TOP = 8;
const BOTTOM = 18;
const FEWEST_STEPS = 30;

function decimalAbove(figure) {
  const power = 10 ** Math.floor(Math.log10(figure));
  return [1, 2, 4, 6, 8, 10].map((factor) => factor * power).find((round) => round >= figure);
}

function durationAbove(seconds) {
  const unit = [3600, 60].find((length) => seconds > length) ?? 1;
  return decimalAbove(Math.max(0.1, seconds / unit)) * unit;
}

// For each unit: how to format a value in full and as an axis label, and how to round up the top of the axis.
export const SECONDS = { text: duration, label: duration, top: durationAbove };
export const RATE = { text: count, label: shortCount, top: (most) => decimalAbove(Math.max(10, most)) };
export const BYTES = { text: bytes, label: bytes, top: (most) => 2 ** Math.ceil(Math.log2(Math.max(1024, most))) };

export class Chart {
  constructor(svg, field, scale) {
    Object.assign(this, { svg, field, scale, points: [], pointer: null });
    svg.setAttribute('role', 'img');
    svg.addEventListener('pointermove', (event) => this.pointAt(event.clientX - svg.getBoundingClientRect().left));
    svg.addEventListener('pointerleave', () => this.pointAt(null));
    new ResizeObserver(() => this.draw()).observe(svg);
  }

  show({ history, now, step_seconds: step }) {
    this.points = history.filter((point) => this.field in point);
    this.step = step;
    this.end = now;
    this.start = Math.min(history[0]?.time ?? now, now - FEWEST_STEPS * step);
    this.draw();
  }

  pointAt(x) {
    this.pointer = x;
    this.draw();
  }

  draw() {
    if (!this.step) return;
    const { width, height } = this.svg.getBoundingClientRect();
    const most = Math.max(0, ...this.points.map((point) => point[this.field]));
    const top = this.scale.top(most);
    const x = (time) => LEFT + ((time - this.start) / (this.end - this.start)) * (width - LEFT);
    const y = (figure) => TOP + (1 - figure / top) * (height - TOP - BOTTOM);
    this.svg.setAttribute('aria-label', `At most ${this.scale.text(most)} since ${clock(this.start)}`);
    this.svg.replaceChildren(
      ...[0, top / 2, top].flatMap((figure) => [
        shape('line', { class: 'grid', x1: LEFT, x2: width, y1: y(figure), y2: y(figure) }),
        shape('text', { x: LEFT - 6, y: y(figure) + 4, 'text-anchor': 'end' }, this.scale.label(figure)),
      ]),
      shape('text', { x: LEFT, y: height - 2 }, clock(this.start)),
      shape('text', { x: width, y: height - 2, 'text-anchor': 'end' }, clock(this.end)),
      ...this.stretches().flatMap((stretch) => this.curve(stretch, x, y)),
      ...this.cursor(x, y(0), width),
    );
  }

  /** Returns the groups of consecutive points, each of which is drawn as one unbroken line. */
  stretches() {
    const stretches = [];
    this.points.forEach((point, index) => {
      if (index === 0 || point.time - this.points[index - 1].time > this.step) stretches.push([]);
      stretches.at(-1).push(point);
    });
    return stretches;
  }

  curve(stretch, x, y) {
    const line = `M${stretch.map((point) => `${x(point.time)},${y(point[this.field])}`).join('L')}h0`;
    return [
      shape('path', { class: 'area', d: `${line}V${y(0)}H${x(stretch[0].time)}Z` }),
      shape('path', { class: 'line', d: line }),
    ];
  }

  cursor(x, floor, width) {
    if (this.pointer === null || this.points.length === 0) return [];
    const distance = (point) => Math.abs(x(point.time) - this.pointer);
    const nearest = this.points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    const at = x(nearest.time);
    const place = at > (LEFT + width) / 2 ? { x: at - 6, 'text-anchor': 'end' } : { x: at + 6 };
    return [
      shape('line', { class: 'cursor', x1: at, x2: at, y1: TOP, y2: floor }),
      shape('text', { class: 'reading', y: TOP + 14, ...place }, `${this.scale.text(nearest[this.field])} at ${clock(nearest.time)}`),
    ];
  }
}
