/** @import * as Describe from "gr:strategy/describe@0.1.0" */
/** @import { Constraint, Part } from "gr:strategy/constraints@0.1.0" */

const FIELD = "court";
/** What people write, and the field's value that they mean. */
const PHRASES = { "on appeal": "appeals", "at trial": "district" };

/** @type {typeof Describe} */
export const describe = {
  about: () => ({ name: "jurisdiction", version: "0.1.0", summary: "Reads which court a query asks about", settings: [] }),
  configure: () => ({ fields: [], writer: false }),
};

export const constraints = {
  /** @type {(queries: string[]) => Part[][]} */
  infer: (queries) => {
    try {
      return queries.map(parts);
    } catch (error) {
      // Only a thrown string reaches the user.
      throw String(error);
    }
  },
};

/** @type {(query: string) => Part[]} */
const parts = (query) => {
  /** Spans count UTF-8 bytes. @type {(index: number) => number} */
  const byte = (index) => new TextEncoder().encode(query.slice(0, index)).length;
  /** @type {Constraint[]} */
  const found = Object.entries(PHRASES).flatMap(([phrase, value]) => {
    const at = query.search(new RegExp(`\\b${phrase}\\b`, "i"));
    if (at < 0) return [];
    const words = { start: byte(at), end: byte(at + phrase.length) };
    return [{ field: FIELD, test: { tag: "any-of", val: [{ tag: "text", val: value }] }, words, confidence: 1 }];
  });
  return found.length > 0 ? [{ span: { start: 0, end: byte(query.length) }, constraints: found }] : [];
};
