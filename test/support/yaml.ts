import { expect } from "vitest";
import * as YAML from "yaml";

export const AWKWARD_STRINGS = [
  "no",
  "on",
  "1.10",
  "0755",
  "1e3",
  "12:30",
  "null",
  "2027-01-02",
  "a: b # c",
  "{{x}}",
  "two\nlines",
  "ends\nwith a break\n",
  "x\n---\nkind: Secret\n",
  "1_000",
  "true",
  " padded ",
  "$&",
];

export function readAll(text, options = {}) {
  return YAML.parseAllDocuments(text, options)
    .map((document) => {
      if (document.errors.length > 0) throw new Error(`${document.errors[0].message}\n${text}`);
      return document.toJS();
    })
    .filter((value) => value !== null);
}

/** The documents of a text that must mean the same in YAML 1.1 and 1.2. */
export function readBothWays(text) {
  const documents = readAll(text, { version: "1.2" });
  expect(readAll(text, { version: "1.1" })).toEqual(documents);
  return documents;
}
