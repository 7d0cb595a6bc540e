// The socket to the server, which reconnects by itself.

/** The server sends something every second. */
const SILENCE_MS = 5000;
const RETRY_MS = 1000;

/**
 * @typedef {object} Listener
 * @property {() => void} opened
 * @property {(frame: Partial<Topics>) => void} frame the first on a socket has every topic
 * @property {() => void} lost
 */

export class Connection {
  /** @param {Listener} listener */
  constructor(listener) {
    this.listener = listener;
    /** Those who wait for the answer to an action. @type {((refusal: string | null) => void)[]} */
    this.asking = [];
    this.watchdog = 0;
    this.socket = this.open();
  }

  open() {
    const socket = new WebSocket(`ws://${location.host}/socket${location.search}`);
    socket.onopen = () => this.listener.opened();
    socket.onclose = () => this.drop();
    socket.onmessage = ({ data }) => {
      this.expect();
      const { reply, ...frame } = JSON.parse(data);
      if (reply) return this.asking.shift()?.(reply.refusal);
      this.send("ready");
      this.listener.frame(frame);
    };
    this.expect();
    return socket;
  }

  expect() {
    clearTimeout(this.watchdog);
    this.watchdog = setTimeout(() => this.drop(), SILENCE_MS);
  }

  drop() {
    clearTimeout(this.watchdog);
    Object.assign(this.socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.asking.splice(0).forEach((answer) => answer("the connection was lost; see the log for whether it was done"));
    this.listener.lost();
    setTimeout(() => (this.socket = this.open()), RETRY_MS);
  }

  /** @param {unknown} message */
  send(message) {
    const isOpen = this.socket.readyState === WebSocket.OPEN;
    if (isOpen) this.socket.send(JSON.stringify(message));
    return isOpen;
  }

  /** Resolves to why it was refused, or to `null`. @param {Action} action @returns {Promise<string | null>} */
  act(action) {
    return new Promise((answer) => (this.send({ act: action }) ? this.asking.push(answer) : answer("there is no connection")));
  }
}
