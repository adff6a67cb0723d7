// The search page. Text from the corpus or a query only ever becomes a text node.

/**
 * @typedef {{kind: "date" | "number" | "text"} | {kind: "choice", values: string[]}} Field
 * @typedef {{documents: number, units: number, fields: Record<string, Field>}} Retriever
 * @typedef {{filter: string, words: string, strict: boolean}} Inferred
 * @typedef {string | number | (string | number)[]} Value
 * @typedef {{doc_id: string, score: number, title: string, text: string, metadata: Record<string, Value>,
 *   misses: string[]}} Hit
 * @typedef {{constraints: Inferred[], hits: Hit[]}} Answer
 */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @param {string} tag
 * @param {Partial<Record<"className" | "dir" | "name" | "step" | "type", string>>} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * The server's reply. A refusal is thrown, and one for want of the token brings up its form.
 * @param {string} path
 * @param {RequestInit} [request]
 */
async function call(path, request) {
  const token = sessionStorage.getItem("token");
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...request, headers });
  const locked = response.status === 401;
  byId("unlock").hidden = !locked;
  byId("ask").hidden = locked;
  if (locked) throw new Error(token ? "That token is wrong." : "");
  const body = await response.json();
  if (!response.ok) throw new Error(`${body.error}: ${body.cause}\n${body.hint}`);
  return body;
}

/**
 * A field's controls. Each one's name is its filter, short of the value.
 * @param {[string, Field]} entry
 */
function controls([name, field]) {
  const labelled = (/** @type {string} */ label, /** @type {HTMLElement} */ control) =>
    element("label", {}, element("span", {}, label), control);
  if (field.kind === "choice") {
    const options = field.values.map((value) => new Option(value, value));
    return [labelled(name, element("select", { name: `${name}=` }, new Option("any", ""), ...options))];
  }
  if (field.kind === "text") return [labelled(name, element("input", { name: `${name}=` }))];
  return [
    labelled(`${name}, from`, element("input", { name: `${name}>=`, type: field.kind, step: "any" })),
    labelled(`${name}, up to`, element("input", { name: `${name}<=`, type: field.kind, step: "any" })),
  ];
}

/** @param {Inferred} inferred */
function constraintItem({ filter, words, strict }) {
  const effect = strict ? "Requiring " : "Preferring ";
  return element("li", {}, effect, element("b", {}, filter), ", inferred from ", element("q", {}, words));
}

/** @param {Hit} hit */
function hitItem(hit) {
  const fields = Object.entries(hit.metadata).map(([name, value]) => `${name}: ${[value].flat().join(", ")}`);
  const tags = [
    ...fields.map((field) => element("span", { className: "tag" }, field)),
    ...hit.misses.map((filter) => element("span", { className: "tag missed" }, `misses ${filter}`)),
  ];
  return element(
    "li",
    {},
    element("h2", { dir: "auto" }, hit.title || hit.doc_id),
    element("p", { className: "quiet" }, element("bdi", {}, hit.doc_id), ` · score ${hit.score.toFixed(2)}`),
    element("p", { className: "passage", dir: "auto" }, hit.text),
    element("p", {}, ...tags),
  );
}

/**
 * @param {string} status
 * @param {Answer} [answer]
 */
function show(status, answer = { constraints: [], hits: [] }) {
  byId("status").textContent = status;
  byId("constraints").replaceChildren(...answer.constraints.map(constraintItem));
  byId("hits").replaceChildren(...answer.hits.map(hitItem));
}

/** @param {Error} error */
function showFailure(error) {
  if (error.name !== "AbortError") show(error instanceof TypeError ? "The server did not answer." : error.message);
}

async function open() {
  /** @type {Retriever} */
  const { documents, units, fields } = await call("retriever");
  byId("size").textContent = `Documents: ${documents.toLocaleString()} · Passages: ${units.toLocaleString()}`;
  byId("filters").replaceChildren(...Object.entries(fields).flatMap(controls));
  show("");
  input("query").focus();
}

let underWay = new AbortController();

async function search() {
  // A slow answer must not replace a later one.
  underWay.abort();
  underWay = new AbortController();
  const query = input("query").value;
  if (!query.trim()) return show("");
  const chosen = [...new FormData(/** @type {HTMLFormElement} */ (byId("ask")))];
  const where = chosen.filter(([, value]) => String(value).trim()).map(([name, value]) => `${name}${value}`);
  const body = JSON.stringify({ query, where, per_document: input("per-document").checked });
  /** @type {Answer} */
  const answer = await call("search", { method: "POST", body, signal: underWay.signal });
  show(answer.hits.length ? "" : "No passage passes the filters.", answer);
}

/**
 * @param {string} id
 * @param {"submit" | "change"} kind
 * @param {() => Promise<void>} act
 */
function on(id, kind, act) {
  byId(id).addEventListener(kind, (event) => {
    event.preventDefault();
    act().catch(showFailure);
  });
}

on("ask", "submit", search);
on("filters", "change", search);
on("per-document", "change", search);
on("unlock", "submit", () => {
  sessionStorage.setItem("token", input("token").value.trim());
  return open();
});
open().catch(showFailure);
