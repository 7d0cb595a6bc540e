// The banners, and the sound.

import { button, el, fill } from "./dom.js";

const BEEP_EVERY_MS = 2000;

/** Returns whether an alarm awaits its acknowledgement. @param {HTMLElement} box @param {Model} model @param {Hands} hands */
export function drawAlarms(box, { alarms, session }, hands) {
  // An acknowledged warning leaves the banners; the rig's answer still counts it.
  const shown = alarms.filter(({ level, acknowledged }) => level === "alarm" || !acknowledged);
  // A message may change every second, and must not take its button from under the pointer.
  const keys = JSON.stringify([session.mode, shown.map(({ key, level, acknowledged }) => [key, level, acknowledged])]);
  if (box.dataset.keys !== keys) {
    box.dataset.keys = keys;
    const banners = shown.map(({ key, level, acknowledged }) => {
      const canAcknowledge = !acknowledged && session.mode === "live";
      const answer = canAcknowledge ? [button("Acknowledge", () => hands.act({ type: "acknowledge", key }))] : [];
      return el("div", `banner is-${level}${acknowledged ? " acknowledged" : ""}`, el("b", "", level), el("p"), ...answer);
    });
    box.replaceChildren(...banners);
  }
  box.querySelectorAll("p").forEach((text, index) => fill(text, shown[index].message));
  return shown.some(({ level, acknowledged }) => level === "alarm" && !acknowledged);
}

export class Siren {
  /** @param {HTMLElement} toggle */
  constructor(toggle) {
    this.isRinging = false;
    this.isOn = localStorage.getItem("sound") === "on";
    /** @type {AudioContext | null} */
    this.audio = null;
    const label = () => {
      toggle.ariaPressed = String(this.isOn && this.audio !== null);
      toggle.textContent = !this.isOn ? "Sound off" : this.audio ? "Sound on" : "Click for sound";
    };
    // Browsers allow sound only after a click on the page.
    addEventListener("click", ({ target }) => {
      if (target === toggle && (this.audio || !this.isOn)) this.isOn = !this.isOn;
      if (this.isOn) this.audio ??= new AudioContext();
      if (target === toggle) {
        localStorage.setItem("sound", this.isOn ? "on" : "off");
        this.beep();
      }
      label();
    });
    label();
    setInterval(() => this.isRinging && this.beep(), BEEP_EVERY_MS);
  }

  /** @param {boolean} isRinging */
  ring(isRinging) {
    if (isRinging && !this.isRinging) this.beep();
    this.isRinging = isRinging;
  }

  beep() {
    const { audio } = this;
    if (!audio || !this.isOn) return;
    [880, 660].forEach((frequency, index) => {
      const tone = new OscillatorNode(audio, { frequency });
      tone.connect(new GainNode(audio, { gain: 0.2 })).connect(audio.destination);
      tone.start(audio.currentTime + 0.2 * index);
      tone.stop(audio.currentTime + 0.2 * index + 0.16);
    });
  }
}
