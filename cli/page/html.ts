import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { shipped } from "../../engine/authoring/installation.ts";
import type { Report } from "../../engine/report/report.ts";
import { pageModel } from "./model.ts";

/** One page that needs nothing else. Users' text reaches it only as JSON, and its policy lets no other script run. */
export function reportHtml(report: Report): string {
  const [script, style] = ["browser.js", "style.css"].map((name) =>
    readFileSync(shipped(`dist/page/${name}`), "utf8"),
  ) as [string, string];
  const hash = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${hash(script)}; style-src ${hash(style)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Topovar ${report.command}</title>
<style>${style}</style>
</head>
<body>
<main><noscript>This page needs JavaScript.</noscript></main>
<script type="application/json" id="report">${JSON.stringify(pageModel(report)).replaceAll("<", "\\u003c")}</script>
<script>${script}</script>
</body>
</html>
`;
}
