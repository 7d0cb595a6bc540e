// A whole day of `demo`: the page, `view` and `report` must say what the session says.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { ANY_PORT, Bench, TABS, cells, openTab, panel, until } from "./harness.js";

const DAY = "--channels 48 --images 16 --baseline-blocks 10 --adapter-blocks 6 --adapter-ms 1200 --between-trials-ms 500";
const bench = new Bench();
let demo, page, session, outcome;

const number = (text) => Number.parseFloat(text.replace("−", "-"));
const reading = async (page, name) => number(await page.locator(`[data-reading=${name}] .state`).textContent());

async function assertTables(page, shifts) {
  const counts = (await cells(page, "conditions")).map(([condition, announced, valid]) => [condition, { announced: number(announced), valid: number(valid) }]);
  assert.deepEqual(Object.fromEntries(counts), session.presentations);
  const rows = await cells(page, "contrasts");
  assert.deepEqual(rows.map(([name]) => name.replace(" − ", "-")), ["left-baseline", "left-right", "right-baseline"]);
  for (const [name, x, interval, y, , pairs] of rows) {
    const stored = shifts[name.replace(" − ", "-")];
    const expected = [stored.x.mean, stored.x.interval.low, stored.x.interval.high, stored.y.mean, stored.pairs];
    [x, ...interval.split(" to "), y, pairs].forEach((text, index) => assert.ok(Math.abs(number(text) - expected[index]) < 0.0051, `${name}: ${text}`));
  }
}

async function assertShowsSession(page) {
  await page.locator("#mode", { hasText: /^finished$/ }).waitFor();
  await openTab(page, "Decoding");
  await assertTables(page, session.last_report.shifts);
  assert.equal(await page.locator(".conclusion").textContent(), session.last_report.conclusion);
  const { mean } = session.last_report.shifts["left-right"].x.interval;
  assert.ok((await page.locator("#effect strong").textContent()).includes(`+${mean.toFixed(2)}°`));
  assert.equal(await reading(page, "Aborts"), outcome.aborts);
}

async function assertDrawn(page) {
  const isDrawn = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  for (const canvas of await page.locator("canvas").all()) assert.ok(await canvas.evaluate(isDrawn), await canvas.getAttribute("aria-label"));
}

before(async () => {
  demo = await bench.start(["demo", "--json", "--out", "s.spikeloop", "--speed", "60", ...DAY.split(" "), ...ANY_PORT]);
  page = await bench.page(demo.url);
  await openTab(page, "Decoding");
  await demo.hear(/The day is over/);
  outcome = JSON.parse((await demo.hear(/^\{$[^]*^\}$/m))[0]);
  session = bench.json("inspect", "s.spikeloop");
});
after(() => bench.close());

test("the page that watched the day shows the session's numbers", async () => {
  assert.ok(outcome.aborts > 0);
  await assertShowsSession(page);
  assert.deepEqual(bench.errors, []);
});

test("view shows the same, on every tab and at both sizes", async () => {
  const view = await bench.start(["view", "s.spikeloop"]);
  await page.goto(view.url);
  await assertShowsSession(page);
  assert.ok(await page.getByRole("button", { name: "Note" }).isHidden());
  for (const viewport of [{ width: 1920, height: 1080 }, { width: 1366, height: 768 }]) {
    await page.setViewportSize(viewport);
    for (const tab of TABS) {
      await openTab(page, tab);
      await until(`${tab} has no empty panel`, async () => !(await page.locator(".blank:visible").count()));
      await assertDrawn(page);
      const boxes = await page.locator(".panel:visible").evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
      assert.ok(boxes.every(({ right, bottom }) => right <= viewport.width && bottom <= viewport.height), `${tab} fits`);
      assert.equal(new Set(boxes.map(({ x, y }) => `${x},${y}`)).size, boxes.length, `${tab} gives each panel its own place`);
    }
  }
  assert.deepEqual(bench.errors, []);
});

test("the report shows the full analysis and fetches nothing", async () => {
  bench.json("report", "s.spikeloop", "--out", "r.html");
  const analysis = bench.json("analyze", "s.spikeloop");
  const url = pathToFileURL(join(bench.folder, "r.html")).href;
  const fetched = [];
  page.on("request", (request) => request.url().startsWith("data:") || fetched.push(request.url()));
  await page.goto(url);
  await assertTables(page, analysis.shifts);
  assert.equal(await page.locator("#verdict p").textContent(), analysis.conclusion);
  assert.equal((await cells(page, "skill"))[0][1], analysis.accuracy.x.r.toFixed(2));
  assert.match(await page.locator("#settings").textContent(), /window_ms = \[70.0, 170.0\]/);
  assert.equal(await panel(page, "adapter").locator("canvas").count(), 1);
  await assertDrawn(page);
  assert.deepEqual([fetched, bench.errors], [[url], []]);
});
