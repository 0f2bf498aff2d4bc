// Makes up recordings. It follows `docs/format.md`, and shares no code with the reader.

import { crc32 } from "node:zlib";

/**
 * A number, a string, a record as an array of its fields, or a list.
 * @typedef {number | string | Fields | { list: Fields }} Value
 * @typedef {Value[]} Fields
 */

/**
 * @param {Value} value
 * @returns {number[]}
 */
function encode(value) {
  if (typeof value === "number") {
    return value < 128 ? [value] : [128 + (value % 128), ...encode(Math.floor(value / 128))];
  }
  if (typeof value === "string")
    return [...encode(Buffer.byteLength(value)), ...Buffer.from(value)];
  return Array.isArray(value) ? value.flatMap(encode) : encode([value.list.length, value.list]);
}

/** @param {number[]} values */
export const words = (...values) => Buffer.from(Uint32Array.from(values).buffer);

/** @param {Fields} items */
export const list = (items) => ({ list: items });

/**
 * @param {number} kind
 * @param {Fields} fields
 */
export function frame(kind, ...fields) {
  const body = Buffer.from(encode(fields));
  const head = words(kind, body.length, body.length);
  return Buffer.concat([head, words(crc32(Buffer.concat([head, body]))), body]);
}

/**
 * The objects of one site, which are 64 bytes each. Sites are numbered from 1.
 * @typedef {object} Batch
 * @property {string} type
 * @property {number} line
 * @property {number} held
 * @property {number} [freed]
 * @property {number} [retainer] The number of an earlier site.
 * @property {boolean} [inner] Whether it is in the inner of the two scopes.
 */

/**
 * An allocation in a trace. Its weight is its size.
 * @typedef {{ site: number, size: number, born: number, died?: number, synthetic?: boolean }} Life
 */

/**
 * The births and deaths, each with a reading after it. A MiB is mapped throughout.
 * @param {Life[]} objects
 */
function events(objects) {
  const changes = objects.flatMap((object, id) => [
    { ...object, id, at: object.born, sign: 1 },
    ...(object.died ? [{ ...object, id, at: object.died, sign: -1 }] : []),
  ]);
  const last = { at: 0, held: 0, ids: [0, 0] };
  const encoded = changes
    .sort((a, b) => a.at - b.at)
    .flatMap(({ id, at, sign, site, size, synthetic }) => {
      const tag = sign > 0 ? 0 : 1;
      const [elapsed, step] = [at - last.at, id - last.ids[tag]];
      [last.at, last.ids[tag], last.held] = [at, id, last.held + sign * size];
      const body = sign > 0 ? [site, size, size, synthetic ? 1 : 0] : [];
      return [
        [tag, elapsed, step < 0 ? -2 * step - 1 : 2 * step, body],
        [4, 0, 0, last.held, last.held, 2 ** 20],
      ];
    });
  return frame(5, list(encoded));
}

/**
 * Two processors share the work three to one, and a pool is as large as the heap.
 * @param {Batch[]} batches
 * @param {{ name?: string, interval?: number, complete?: boolean, objects?: Life[] }} options
 */
export function recording(batches, { name = "app", interval = 1, complete = true, objects } = {}) {
  const sites = batches.map((batch, i) => {
    const allocated = batch.held + (batch.freed ?? 0);
    return { ...batch, allocated, id: i + 1, bare: batches.length + i + 1, text: i + 3 };
  });
  const held = sites.reduce((sum, site) => sum + site.held, 0);
  const allocated = sites.reduce((sum, site) => sum + site.allocated, 0);
  /** @param {number} bytes */
  const amount = (bytes) => [bytes / 64, bytes];
  /** @param {number} bytes */
  const sampled = (bytes) => [Math.ceil(bytes / Math.max(interval, 64)), amount(bytes)];
  /** @param {number} part */
  const counters = (part) => [allocated, 0, held, 0, 2 * held, 8, 4e6, 0, 4].map((n) => n * part);
  const names = [
    list([`src/${name}.rs`, `${name}_loop`, ...sites.map((site) => site.type)]),
    list([
      [0, [1, 3, 5], 0],
      [1, [1, 7, 5], 2],
    ]),
    list([
      ...sites.map((site) => [site.inner ? 2 : 1, [1, site.line, 9], site.text, 0]),
      ...sites.map((site) => [0, [0, 0, 0], site.text, 0]),
    ]),
  ];
  const totals = [
    [9000, counters(1), list([counters(0.75), counters(0.25)]), 0],
    list(sites.map((site) => [site.id, sampled(site.allocated), site.held, 0])),
    list([[6, amount(allocated)]]),
  ];
  const profile = [
    [5000, 0, held, 2 * held, list([[`${name} pool`, held]]), list([]), 0],
    list([0.75 * held, 0.25 * held]),
    list(sites.map((site) => [1, site.bare, amount(site.held)])),
    list(sites.map((site) => [1, site.id, sampled(site.held), site.held, 0, 0])),
    list([[6, amount(held)]]),
    [
      held,
      list(sites.map((site) => [site.retainer ?? 0, 1, site.id, amount(site.held), list([])])),
    ],
  ];
  return Buffer.concat([
    Buffer.from("\x89tallyheap\r\n", "latin1"),
    words(1),
    frame(1, 1, 1, name, 0, 2, 4096, interval, 1250, 0, objects ? 1 : 0),
    frame(2, names),
    ...(objects ? [events(objects)] : []),
    frame(3, totals),
    frame(4, profile),
    ...(complete ? [frame(0)] : []),
  ]);
}
