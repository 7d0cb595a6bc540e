// What the dashboard costs in a real-time session, with a lively page and then a frozen browser.
// Usage: SPIKELOOP_BIN=target/release/spikeloop node tools/browser/load.js [channels] [seconds per phase]
// It reads /proc, so it needs Linux.

import { readFileSync, readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ANY_PORT, Bench, openTab, panel } from "./harness.js";

const [channels = 1024, seconds = 30] = process.argv.slice(2).map(Number);
/** Long enough to fill the bounded histories of spikes. */
const WARM_UP_S = 140;

function usage(pid) {
  const read = (path) => readFileSync(`/proc/${pid}/${path}`, "utf8");
  const cpu = { all: 0 };
  for (const id of readdirSync(`/proc/${pid}/task`)) {
    const used = Number.parseInt(read(`task/${id}/schedstat`)) / 1e9;
    for (const name of ["all", read(`task/${id}/comm`).trim()]) cpu[name] = (cpu[name] ?? 0) + used;
  }
  return { at: performance.now() / 1e3, cpu, megabytes: Number(read("status").match(/VmRSS:\s*(\d+)/)[1]) / 1024 };
}

/** CPU by thread, and the memory at the start and the end. */
async function measure(pid) {
  const first = usage(pid);
  await sleep(seconds * 1e3);
  const last = usage(pid);
  const share = (name) => [name, Number(((100 * (last.cpu[name] - first.cpu[name])) / (last.at - first.at)).toFixed(2))];
  return { cpu_percent: Object.fromEntries(Object.keys(last.cpu).map(share)), megabytes: [first, last].map(({ megabytes }) => Number(megabytes.toFixed(1))) };
}

const bench = new Bench();
try {
  // No block of so many images ends, so that refitting the decoder is not taken for growth in memory.
  const day = `--out rig --channels ${channels} --keep-s 20 --images 4000 --calibration-targets 0`;
  const rig = await bench.start(["simulate", ...day.split(" ")], /is waiting/);
  const run = await bench.start(["run", "rig/rig.toml", "--out", "s.spikeloop", ...ANY_PORT]);
  const { pid } = run.child;
  await sleep(WARM_UP_S * 1e3);
  const noPage = await measure(pid);

  const page = await bench.page(run.url, { width: 1920, height: 1080 });
  await openTab(page, "Overview");
  await panel(page, "trace").locator("canvas").waitFor();
  await page.evaluate(() => {
    const { reset } = CanvasRenderingContext2D.prototype;
    window.drawings = { since: performance.now(), Arrays: 0, Trace: 0, Eye: 0 };
    CanvasRenderingContext2D.prototype.reset = function () {
      window.drawings[this.canvas.ariaLabel]++;
      reset.call(this);
    };
  });
  const lively = await measure(pid);
  lively.updates_per_s = await page.evaluate(() => {
    const elapsed = (performance.now() - window.drawings.since) / 1e3;
    return Object.fromEntries(["Arrays", "Trace", "Eye"].map((name) => [name, Number((window.drawings[name] / elapsed).toFixed(1))]));
  });

  const { processInfo } = await (await bench.browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const signal = (name) => processInfo.forEach(({ id }) => process.kill(id, name));
  signal("SIGSTOP");
  const frozen = await measure(pid).finally(() => signal("SIGCONT"));
  const trials = page.locator("[data-reading=Trials]");
  await trials.filter({ hasNotText: await trials.textContent() }).waitFor();
  await bench.browser.close();

  await rig.stop();
  const simulated_s = JSON.parse(readFileSync(`${bench.folder}/rig/truth.json`, "utf8")).duration_s;
  await sleep(3000);
  await run.stop();
  const { recordings, rejections } = bench.json("inspect", "s.spikeloop");
  const samples = { simulated_s, recorded_s: recordings.map((recording) => recording.seconds), rejected_for_gaps: rejections.gap ?? 0 };
  console.log(JSON.stringify({ channels, no_page: noPage, lively, frozen, samples, errors: bench.errors }, null, 2));
} finally {
  await bench.close();
}
