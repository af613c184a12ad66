// @ts-check

/**
 * The stated difference: half of a surrogate pair reads as U+FFFD.
 * @param {any} value
 * @returns {unknown}
 */
function wellFormed(value) {
  if (Array.isArray(value)) return value.map(wellFormed);
  return typeof value === "string" ? value.toWellFormed() : value;
}

for (const name of /** @type {const} */ (["slice", "substring", "at", "charAt", "split"])) {
  /** @type {Function} */
  const cut = String.prototype[name];
  /** @type {(this: string, ...all: unknown[]) => unknown} */
  const value = function (...all) {
    return wellFormed(cut.apply(this, all));
  };
  Object.defineProperty(String.prototype, name, { value });
}

// The text of a built-in function is each engine's own choice. This is V8's.
Function.prototype.toString = function toString() {
  return `function ${this.name}() { [native code] }`;
};

/**
 * The verdict, and if there is a value, a string literal that describes it.
 * @param {string} source
 * @param {string} describe
 * @param {string} event
 * @returns {string[]}
 */
function answer(source, describe, event) {
  let verdict = "is not JavaScript";
  try {
    const filter = new Function("event", `return (${source})`);
    verdict = "throws";
    const value = filter(JSON.parse(event));
    return [String(Boolean(value)), JSON.stringify((0, eval)(describe)(value))];
  } catch {
    return [verdict];
  }
}
