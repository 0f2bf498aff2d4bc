// Reads an exported snapshot with memlab, which works out dominators of its own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import memlab from "@memlab/core";
import { frame, list, words } from "./recording.js";

const command = process.env.TALLYHEAP_BIN ?? "../target/debug/tallyheap";
const scratch = mkdtempSync(join(tmpdir(), "tallyheap-heapsnapshot-"));
after(() => rmSync(scratch, { recursive: true }));
memlab.config.muteConsole = true;

const COUNT = 60;
let seed = 8;
/** @param {number} bound */
const random = (bound) => (seed = (seed * 48271) % 2147483647) % bound;

// Each object has a type of its own, so the report has a retainer for each.
const objects = Array.from({ length: COUNT }, (_, i) => ({
  type: `T${i}<"é", [u8; 2]>`,
  holder: 1 + random(2),
  size: 1 + random(9),
  targets: Array.from({ length: random(4) }, () => random(COUNT)),
}));

/** The objects are 16 words apart. */
function snapshot() {
  /** @param {number} by */
  const step = (by) => (by < 0 ? -2 * by - 1 : 2 * by);
  const rows = objects.map(({ holder, size, targets }, i) => [
    [4 * (i + 1) + 1, size, holder, step(i ? 16 - objects[i - 1].size : 0)],
    list(targets.map((to, k) => step(16 * (to - (k ? targets[k - 1] : i))))),
  ]);
  const pointers = objects.flatMap((object) => object.targets).length;
  const held = objects.reduce((sum, object) => sum + 8 * object.size, 0);
  return Buffer.concat([
    Buffer.from("\x89tallyheap\r\n", "latin1"),
    words(1),
    frame(1, 1, 1, "app", 0, 2, 4096, 0, 0, 0, 0),
    frame(
      2,
      list(["app.rs", ...objects.map((object) => object.type)]),
      list([3, 7].map((line) => [0, [1, line, 1], 0])),
      list(objects.map((_, i) => [0, [0, 0, 0], i + 2, 0])),
    ),
    frame(7, 0, COUNT, pointers, held, list([]), list([]), 0),
    frame(8, rows),
    frame(0),
  ]);
}

/** @param {string[]} options */
const run = (...options) => execFileSync(command, options, { input: snapshot(), encoding: "utf8" });

test("memlab finds the same objects, pointers and retained sizes", async () => {
  const file = join(scratch, "app.heapsnapshot");
  run("export", "-", "--format", "heapsnapshot", "-o", file);
  const heap = await memlab.utils.getSnapshotFromFile(file, { buildNodeIdIndex: true });
  new memlab.TraceFinder().calculateAllNodesRetainedSizes(heap);
  /** @type {import("@memlab/core").IHeapNode[]} */
  const nodes = [];
  heap.nodes.forEach((node) => void nodes.push(node));

  const synthetic = nodes.filter((node) => node.type === "synthetic").map((node) => node.name);
  assert.deepEqual(synthetic, ["", "scope (app.rs:3)", "scope (app.rs:7)"]);
  const found = nodes.filter((node) => node.type === "object");
  assert.deepEqual(
    found.map((node) => [node.name, node.self_size, node.references.map((e) => e.toNode.name)]),
    objects.map(({ type, size, targets }) => [
      type,
      8 * size,
      targets.map((to) => objects[to].type),
    ]),
  );

  /** @type {{ retainers: { type: string, retained_bytes: number }[] }} */
  const { retainers } = JSON.parse(run("report", "-", "--json"));
  assert.deepEqual(
    new Map(found.map((node) => [node.name, node.retainedSize])),
    new Map(retainers.map((node) => [node.type, node.retained_bytes])),
  );
  assert.ok(found.filter((node) => node.retainedSize > node.self_size).length > 10);
});
