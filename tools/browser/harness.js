// Starting spikeloop and Chromium.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const BINARY = resolve(process.env.SPIKELOOP_BIN ?? "target/debug/spikeloop");
const PATIENCE_MS = 180_000;
export const ANY_PORT = ["--set", "dashboard.address=127.0.0.1:0"];
export const TABS = ["Overview", "Channels", "Eye", "Decoding", "Rig and log"];

export async function until(what, isDone) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await isDone())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await sleep(50);
  }
}

/** A scratch folder, a browser and the commands that were started, all gone after `close`. */
export class Bench {
  folder = mkdtempSync(join(tmpdir(), "spikeloop-browser-"));
  children = [];
  /** Console errors and exceptions of every page. */
  errors = [];

  json(...args) {
    return JSON.parse(execFileSync(BINARY, [...args, "--json"], { cwd: this.folder, stdio: "pipe", maxBuffer: 1 << 28 }));
  }

  /** Starts a command that goes on until it is stopped, and waits for a word from it. */
  async start(args, word = /Dashboard: (\S+)\n/) {
    const child = spawn(BINARY, args, { cwd: this.folder, env: { ...process.env, TMPDIR: this.folder } });
    this.children.push(child);
    const exited = once(child, "close");
    let said = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (said += text));
    const hear = async (pattern) => {
      await until(`spikeloop says ${pattern}`, () => pattern.test(said) || child.exitCode !== null);
      if (!pattern.test(said)) throw new Error(said);
      return said.match(pattern);
    };
    const [, url] = await hear(word);
    return { url, child, hear, stop: (signal = "SIGINT") => (child.kill(signal), exited) };
  }

  async page(url, viewport = { width: 1366, height: 768 }) {
    const candidates = process.env.PATH.split(delimiter).flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)));
    const executablePath = candidates.find((path) => existsSync(path));
    if (!executablePath) throw new Error("chromium is not on PATH");
    this.browser ??= await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
    const page = await this.browser.newPage({ viewport });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => this.errors.push(error.stack));
    page.on("console", (message) => message.type() === "error" && this.errors.push(message.text()));
    if (url) await page.goto(url);
    return page;
  }

  async close() {
    await this.browser?.close();
    const running = this.children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(running.map((child) => (child.kill("SIGKILL"), once(child, "close"))));
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export function panel(page, name) {
  return page.locator(`[data-panel=${name}]`);
}

/** Returns once the tab has been drawn. */
export async function openTab(page, name) {
  await page.getByRole("tab", { name }).click();
  await page.getByRole("tab", { name, selected: true }).waitFor();
}

/** The text of each cell of a panel's table, by row. */
export function cells(page, name) {
  return panel(page, name).locator("tbody tr").evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
}
