import { join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, it } from "vitest";
import { folder } from "../support/files.ts";
import { cluster } from "../support/fleet.ts";
import { git, trial } from "../support/git.ts";
import { describeWith, topovar } from "../support/programs.ts";
import { findTool } from "../support/tools.mjs";

const MARKUP = '</script><img src=x onerror="document.title=1">';

describeWith(["chromium"], "the HTML plan of 10,000 clusters", () => {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({
      executablePath: findTool("chromium"),
      args: ["--disable-gpu", "--disable-quic"],
    });
  });
  afterAll(() => browser?.close());

  it("is one page that filters by keyboard, has a dark mode, and keeps users' text as text", async () => {
    const clusters = Array.from({ length: 10_000 }, (_, at) =>
      cluster(`c${at}`, { region: at % 100 === 0 ? "west" : "east", ...(at === 0 && { note: MARKUP }) }),
    );
    const fleet = trial([], { "clusters.yaml": JSON.stringify(clusters) });
    for (const args of [
      ["init", "--quiet"],
      ["add", "--all"],
      ["commit", "--quiet", "--message", "Fleet"],
    ])
      git(fleet.root, ...args);
    const overrides = [
      { clusters: { matchLabels: { region: "west" } }, inputs: { image: MARKUP } },
      { clusters: { names: ["c1"] }, inputs: { replicas: MARKUP } },
    ];
    fleet.want({ overrides });
    const { stdout } = await topovar(["plan", fleet.root, "--against", "HEAD", "--output", "html"]);

    const page = await browser.newPage();
    const events = [];
    page
      .on("request", (request) => events.push(request.url()))
      .on("pageerror", (error) => events.push(error))
      .on("console", (message) => events.push(message.text()));
    const url = `file://${join(folder({ "plan.html": stdout }), "plan.html")}`;
    await page.goto(url);
    const position = () => page.getByRole("status").textContent();
    expect([await position(), await page.locator("tbody tr").count()]).toEqual(["Clusters 1 to 50 of 10,000", 50]);
    for (const part of ["Problems", "Clusters", "Changes"])
      expect(await page.getByRole("region", { name: part }).textContent()).toContain("</script><img");
    expect([await page.locator("img").count(), await page.title(), events]).toEqual([0, "Topovar plan", [url]]);

    await page.keyboard.press("/");
    await page.keyboard.type("region=west");
    expect(await position()).toBe("Clusters 1 to 50 of 100");
    await page.getByLabel("Filter").fill("");
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    expect(await page.locator("tbody tr").allTextContents()).toEqual([expect.stringMatching(/^c1failed/)]);

    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.emulateMedia({ colorScheme: "dark" });
    expect([light, await paper()]).toEqual(["rgb(255, 255, 255)", "rgb(13, 17, 23)"]);
  });
});
