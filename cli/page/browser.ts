// The page's own script. Text is only ever added as text nodes.
import { meets, parseRequirements } from "../../functions/krm/label-selector.ts";
import type { PageModel } from "./model.ts";

const PAGE_SIZE = 50;
const GROUPS_AT_ONCE = 25;
const SIGN_CLASSES = { "+": "added", "-": "failed", "~": "changed", " ": "unchanged" };

type Row = PageModel["clusters"][number];

const model: PageModel = JSON.parse(document.getElementById("report")?.textContent ?? "");
const filter = { text: "", state: "", page: 0, groups: GROUPS_AT_ONCE };

function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<HTMLElementTagNameMap[K]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function section(title: string, ...children: Node[]): HTMLElement {
  return element("section", { ariaLabel: title }, element("h2", {}, title), ...children);
}

function tableOf(headings: readonly string[], body: HTMLElement): HTMLElement {
  const head = element(
    "thead",
    {},
    element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text))),
  );
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, head, body));
}

function textTable({ title, rows: [headings = [], ...rows] }: PageModel["tables"][number]): HTMLElement {
  const body = rows.map((row) => element("tr", {}, ...row.map((text) => element("td", {}, text))));
  return section(title, tableOf(headings, element("tbody", {}, ...body)));
}

/** Labels as kubectl takes them. A bare word also matches part of a cluster's name. */
function matcher(text: string): (row: Row) => boolean {
  if (text.trim() === "") return () => true;
  try {
    const requirements = parseRequirements(text);
    return ({ name, labels }) =>
      requirements.every(
        (each) =>
          meets(Object.hasOwn(labels, each.key) ? labels[each.key] : undefined, each) ||
          (each.operator === "Exists" && name.includes(each.key)),
      );
  } catch {
    return () => false;
  }
}

const stateOf = (cell: number): string => model.cells[cell]?.[0] ?? "";

function rowOf({ name, labels, cells }: Row): HTMLElement {
  const cellOf = (index: number): HTMLElement => {
    const [state, ...notes] = model.cells[index] ?? [];
    if (!state) return element("td");
    const className = `cell ${notes.includes("unhealthy") ? "failed" : state}`;
    return element(
      "td",
      {},
      element("span", { className }, state, element("small", {}, notes.map((note) => ` · ${note}`).join(""))),
    );
  };
  const text = Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(", ");
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, name),
    ...cells.map(cellOf),
    element("td", { className: "labels" }, text),
  );
}

function groupOf({ title, lines }: PageModel["groups"][number], index: number): HTMLElement {
  const diff = lines.map(({ sign, text }) => element("span", { className: SIGN_CLASSES[sign] }, `${sign} ${text}\n`));
  return element("details", { open: index < 5 }, element("summary", {}, title), element("pre", {}, ...diff));
}

function change(next: Partial<typeof filter>): void {
  Object.assign(filter, { page: 0 }, next);
  draw();
}

const states = [...new Set(model.cells.map(([state = ""]) => state))];
const stateButtons = states.map((state) =>
  element("button", {
    className: `cell ${state}`,
    onclick: () => change({ state: filter.state === state ? "" : state }),
  }),
);
const search = element("input", {
  type: "search",
  placeholder: "region=us-west, tier!=core, or part of a name",
  oninput: () => change({ text: search.value }),
});
const rows = element("tbody");
const position = element("span", { role: "status" });
const previous = element("button", { onclick: () => change({ page: filter.page - 1 }) }, "Previous");
const next = element("button", { onclick: () => change({ page: filter.page + 1 }) }, "Next");
const groups = element("div");
const moreGroups = element(
  "button",
  { onclick: () => change({ page: filter.page, groups: filter.groups + GROUPS_AT_ONCE }) },
  "Show more",
);

function draw(): void {
  const labelled = model.clusters.filter(matcher(filter.text));
  const counts = new Map<string, number>();
  for (const { cells } of labelled)
    for (const cell of cells) counts.set(stateOf(cell), (counts.get(stateOf(cell)) ?? 0) + 1);
  for (const [index, state] of states.entries()) {
    Object.assign(stateButtons[index] as HTMLElement, {
      textContent: `${(counts.get(state) ?? 0).toLocaleString("en")} ${state}`,
      ariaPressed: String(filter.state === state),
    });
  }
  const shown = labelled.filter(
    ({ cells }) => filter.state === "" || cells.some((cell) => stateOf(cell) === filter.state),
  );
  const [from, to] = [filter.page * PAGE_SIZE, Math.min(shown.length, (filter.page + 1) * PAGE_SIZE)];
  rows.replaceChildren(...shown.slice(from, to).map(rowOf));
  position.textContent =
    shown.length === 0 ? "No cluster matches" : `Clusters ${from + 1} to ${to} of ${shown.length.toLocaleString("en")}`;
  previous.disabled = from === 0;
  next.disabled = to === shown.length;
  const names = new Set(shown.map(({ name }) => name));
  const relevant = model.groups.filter(({ clusters }) => clusters.some((name) => names.has(name)));
  groups.replaceChildren(...relevant.slice(0, filter.groups).map(groupOf));
  moreGroups.hidden = relevant.length <= filter.groups;
}

const problems = model.problems.map(({ severity, text, where }) =>
  element(
    "li",
    {},
    element("span", { className: `cell ${severity}` }, severity),
    ` ${text} `,
    element("small", {}, where),
  ),
);
document
  .querySelector("main")
  ?.replaceChildren(
    element("h1", {}, model.summary),
    ...(problems.length > 0 ? [section("Problems", element("ul", {}, ...problems))] : []),
    ...(model.held.length > 0 ? [section("Held", element("pre", {}, model.held.join("\n")))] : []),
    ...model.tables.map(textTable),
    section(
      "Clusters",
      element("div", { className: "bar" }, element("label", {}, "Filter ", search), ...stateButtons),
      tableOf(["cluster", ...model.workloads, "labels"], rows),
      element("div", { className: "bar" }, previous, next, position),
    ),
    ...(model.groups.length > 0 ? [section("Changes", groups, moreGroups)] : []),
  );
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
draw();
