// The page during a running `demo`. The tests are the steps of one session.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { ANY_PORT, Bench, TABS, cells, openTab, panel, until } from "./harness.js";

const NOTE = `<img src=x onerror="document.title='parsed'"> & drowsy`;
const bench = new Bench();
let demo, page;

const press = (name) => page.getByRole("button", { name, exact: true }).click();
const logged = (text) => panel(page, "log").getByText(text).first().waitFor();

before(async () => {
  // One block of so many images does not end by itself while the tests run.
  const day = "--channels 64 --images 4000 --speed 2 --calibration-targets 0";
  demo = await bench.start(["demo", "--out", "s.spikeloop", ...day.split(" "), ...ANY_PORT]);
  page = await bench.page(demo.url);
});
after(() => bench.close());

test("the trace moves, and bad channels are flagged", async () => {
  const picture = () => panel(page, "trace").locator("canvas").evaluate((canvas) => canvas.toDataURL());
  const first = await picture();
  await until("the trace moves", async () => (await picture()) !== first);
  await page.locator("#animal", { hasText: /[1-9]\d* of \d+ presentations valid/ }).waitFor();
  for (const tab of TABS) await openTab(page, tab);
  await openTab(page, "Channels");
  await panel(page, "flagged").getByRole("button", { name: "dead" }).first().click();
  await panel(page, "channel").locator("td", { hasText: "dead" }).waitFor();
});

test("two pages watch different channels, and a reload keeps its own", async () => {
  const other = await bench.page(`${demo.url}#channel=A-020`);
  await panel(page, "arrays").locator("canvas").click();
  const chosen = new URLSearchParams(new URL(page.url()).hash).get("channel");
  assert.notEqual(chosen, "A-020");
  await page.reload();
  await other.getByRole("img", { name: "Trace" }).waitFor();
  for (const name of ["Trace", "Recent spikes", "Raw spectrum", "Raster", "PSTH"]) await page.getByRole("img", { name }).waitFor();
  assert.equal(await panel(other, "trace").locator("h2").textContent(), "Trace of A-020");
  assert.equal(await panel(page, "raster").locator("h2").textContent(), `Raster of ${chosen}`);
  await other.close();
});

test("each control works, and a refusal says why", async () => {
  await page.goto("about:blank");
  await page.goto(`${demo.url}#tab=channels&channel=A-009`);
  await panel(page, "channel").getByRole("button", { name: /^Exclude/ }).click();
  await panel(page, "channel").getByRole("button", { name: /^Include/ }).waitFor();

  const threshold = async () => Number.parseFloat((await cells(page, "channel"))[0][1].slice(1));
  await until("there is a threshold", threshold);
  const atThree = await threshold();
  await press("Threshold");
  await page.getByRole("spinbutton").fill("0");
  await press("Set threshold");
  await page.locator("dialog output", { hasText: "0.5 to 50" }).waitFor();
  await page.getByRole("spinbutton").fill("6");
  await press("Set threshold");
  await until("the threshold has doubled", async () => (await threshold()) > 1.7 * atThree);

  await openTab(page, "Rig and log");
  await press("Close block");
  await press("Close it");
  await logged("Block 1 (baseline) ended.");
  await press("Note");
  await page.getByRole("textbox").fill(NOTE);
  await press("Add note");
  await logged(NOTE);
  assert.equal(await page.locator("img").count(), 0);
  assert.deepEqual(bench.errors, []);
});

test("a page hides its numbers while its server hangs or is gone, and recovers", async () => {
  const lost = page.getByText("No connection to spikeloop");
  demo.child.kill("SIGSTOP");
  await lost.waitFor();
  assert.ok(await page.locator("#animal").isHidden());
  demo.child.kill("SIGCONT");
  await page.locator("#animal").waitFor();
  await demo.stop();
  await lost.waitFor();

  await bench.start(["view", "s.spikeloop", "--address", new URL(demo.url).host]);
  await page.locator("#mode", { hasText: /^finished$/ }).waitFor();
  for (const text of ["Excluded A-009.", "Set the threshold to 6 × noise.", "Closed the block.", NOTE]) await logged(text);
  assert.deepEqual(bench.json("inspect", "s.spikeloop").notes, [NOTE]);
  assert.deepEqual(bench.errors.splice(0).filter((error) => !error.startsWith("WebSocket connection")), []);
});

test("an alarm flashes and sounds until it is acknowledged", async () => {
  // The virtual rig has no such input.
  const miswired = ["--set", "onsets.photodiode=ANALOG-IN-8"];
  await bench.start(["simulate", "--out", "rig", "--channels", "16"], /is waiting/);
  const { url } = await bench.start(["run", "rig/rig.toml", "--out", "miswired.spikeloop", ...miswired, ...ANY_PORT]);
  await page.addInitScript(() => {
    window.beeps = 0;
    OscillatorNode.prototype.start = OscillatorNode.prototype.stop = () => window.beeps++;
  });
  await page.goto(url);
  const ringing = page.locator(".banner.is-alarm:not(.acknowledged)");
  await ringing.first().waitFor();
  assert.match(await page.title(), /^ALARM/);
  await page.locator("#rig strong", { hasText: "alarm" }).waitFor();
  await press("Sound off");
  const atFirst = await page.evaluate(() => window.beeps);
  await page.waitForFunction((count) => window.beeps > count, atFirst);
  await ringing.getByRole("button", { name: "Acknowledge" }).first().click();
  await page.locator(".banner.acknowledged").waitFor();
  await openTab(page, "Rig and log");
  await logged(/^Acknowledged: /);
  assert.deepEqual(bench.errors, []);
});
