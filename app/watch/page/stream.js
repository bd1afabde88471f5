// The socket of one view. It remembers each partition's place, so a reconnect leaves no gap.

const RECONNECT_MS = 1000;

export class Stream {
  #socket;
  #offsets = [];
  #closed = false;

  /**
   * @param {() => URLSearchParams} view the view as it stands, for each connection
   * @param {(frame: object) => void} onFrame also hears {type: "lost"} when the socket closes
   */
  constructor(view, onFrame) {
    this.view = view;
    this.onFrame = onFrame;
    this.#connect();
  }

  /** Lost while there is no connection; the next one asks for the view as it then stands. */
  send(/** @type {object} */ command) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(command));
  }

  close() {
    this.#closed = true;
    this.#socket.close();
  }

  #connect() {
    if (this.#closed) return;
    const url = new URL(`ws?${this.view()}`, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    if (this.#offsets.length) url.search += `&offsets=${this.#offsets.join()}`;
    this.#socket = new WebSocket(url);
    this.#socket.onmessage = event => this.#receive(JSON.parse(event.data));
    this.#socket.onclose = () => {
      if (this.#closed) return;
      this.onFrame({ type: "lost" });
      setTimeout(() => this.#connect(), RECONNECT_MS);
    };
  }

  #receive(/** @type {object} */ frame) {
    if (this.#closed) return;
    if (frame.offsets) this.#offsets = frame.offsets;
    if (frame.type === "message") this.#offsets[frame.partition] = frame.offset + 1;
    if (frame.about === "view") this.close();
    this.onFrame(frame);
  }
}
