import assert from "node:assert/strict";
import { test } from "node:test";

import { constraints } from "./plugin.mjs";

test("a phrase names a court", () => {
  const [named, unnamed] = constraints.infer(["leases voided on appeal", "an appealing lease"]);
  assert.deepEqual(named[0].constraints[0].test, { tag: "any-of", val: [{ tag: "text", val: "appeals" }] });
  assert.deepEqual(unnamed, []);
});
