// The operator's dialogs. What changes the analysis takes a second, deliberate click.

import { byId, fill } from "./dom.js";

const REFUSAL_SHOWN_MS = 6000;

/** @param {string} refusal */
export function showRefusal(refusal) {
  const toast = byId("toast");
  toast.textContent = `Not done: ${refusal}`;
  toast.hidden = false;
  setTimeout(() => (toast.hidden = true), REFUSAL_SHOWN_MS);
}

/** @param {(action: Action) => Promise<string | null>} act @param {() => number} multiplier the one in force */
export function wireDialogs(act, multiplier) {
  /** @type {Record<string, (value: string) => Action>} */
  const actions = {
    note: (text) => ({ type: "note", text }),
    threshold: (value) => ({ type: "threshold", multiplier: Number(value) }),
    block: () => ({ type: "close_block" }),
  };
  for (const [name, action] of Object.entries(actions)) {
    const dialog = /** @type {HTMLDialogElement} */ (byId(`${name}-dialog`));
    const input = dialog.querySelector("input");
    const refusal = /** @type {HTMLElement} */ (dialog.querySelector("output"));
    byId(`${name}-open`).addEventListener("click", () => {
      if (input && name === "threshold") input.value = `${multiplier()}`;
      fill(refusal);
      dialog.showModal();
    });
    dialog.querySelector("[type=button]")?.addEventListener("click", () => dialog.close());
    dialog.addEventListener("submit", async (event) => {
      event.preventDefault();
      // What was typed stays until the session has taken it.
      const why = await act(action(input?.value ?? ""));
      if (why) return fill(refusal, `Not done: ${why}`);
      if (input) input.value = "";
      dialog.close();
    });
  }
}
