// Draws bytes over time. Each bucket is a step, so that no value is drawn that never occurred.

import { element, shape } from "./dom.js";
import { duration, size } from "./figures.js";

/** The height of a drawing, in its own units. Its width is the number of buckets. */
const HEIGHT = 1000;

/**
 * The corners of a line of steps.
 * @param {number[]} values
 * @param {number} top
 */
function steps(values, top) {
  return values.flatMap((value, i) => {
    const y = (HEIGHT * (1 - value / top)).toFixed(1);
    return [`${i},${y}`, `${i + 1},${y}`];
  });
}

/**
 * @param {number[]} values
 * @param {number} top
 * @param {string} style
 */
export function line(values, top, style) {
  return shape("polyline", { class: style, points: steps(values, top).join(" ") });
}

/**
 * @param {number[]} lower
 * @param {number[]} upper
 * @param {number} top
 * @param {string} style
 */
export function band(lower, upper, top, style) {
  const points = [...steps(upper, top), ...steps(lower, top).reverse()].join(" ");
  return shape("polygon", { class: style, points });
}

/**
 * A drawing that stretches to the size that its style gives it.
 * @param {number} buckets
 * @param {string} style
 * @param {SVGElement[]} shapes
 */
export function drawing(buckets, style, shapes) {
  const frame = { viewBox: `0 0 ${buckets} ${HEIGHT}`, preserveAspectRatio: "none" };
  return shape("svg", { ...frame, class: style, "aria-hidden": "true" }, ...shapes);
}

/**
 * Multiples of a round step, from 0 up to `most`: a handful.
 * @param {number} most
 * @param {number[]} units Each is a multiple of the one before.
 * @param {number[]} factors
 */
function ticks(most, units, factors) {
  const unit = units.findLast((each) => each <= most / 3) ?? 1;
  const step = unit * (factors.find((each) => most / (unit * each) < 7) ?? Math.ceil(most / unit));
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
}

/**
 * The labels and rules of both axes.
 * @param {number} top Bytes.
 * @param {number} end Microseconds.
 */
export function axes(top, end) {
  const powers = Array.from({ length: 64 }, (_, i) => 2 ** i);
  const sizes = ticks(top, powers, [1]).map((bytes) => {
    const rule = element("span", { class: "rule" }, size(bytes).replace(".0", ""));
    rule.style.bottom = `${(100 * bytes) / top}%`;
    return rule;
  });
  const factors = [1, 2, 5, 10, 20, 50, 100, 200, 500];
  const times = ticks(end, [1, 1e3, 1e6, 6e7, 36e8, 864e8], factors).map((micros) => {
    const tick = element("span", { class: "tick" }, micros ? duration(micros) : "0");
    tick.style.left = `${(100 * micros) / end}%`;
    return tick;
  });
  return [...sizes, ...times];
}
