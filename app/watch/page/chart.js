// The incoming rate against the shown rate, over the last minute. The scale is logarithmic, since
// one is often a thousand times the other.

const POINTS = 60;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export class Chart {
  #last;
  #rates = { incoming: [], shown: [] };

  constructor() {
    this.#draw();
  }

  /** @param {object} frame a lag frame, whose counts are totals */
  add(frame) {
    const last = this.#last;
    this.#last = frame;
    // After a reconnect the totals start again.
    if (last && frame.shown >= last.shown && frame.produced_at - last.produced_at > 400) {
      const rate = name =>
        (Math.max(0, frame[name] - last[name]) * 1000) / (frame[`${name}_at`] - last[`${name}_at`]);
      this.#rates.incoming = [...this.#rates.incoming, rate("produced")].slice(-POINTS);
      this.#rates.shown = [...this.#rates.shown, rate("shown")].slice(-POINTS);
    }
    this.#draw();
  }

  #draw() {
    const top = Math.log1p(Math.max(1, ...Object.values(this.#rates).flat()));
    for (const [name, rates] of Object.entries(this.#rates)) {
      const points = rates.map(
        (rate, i) =>
          `${(i * (POINTS - 1)) / Math.max(1, rates.length - 1)},${9.5 - (9 * Math.log1p(rate)) / top}`,
      );
      document.querySelector(`polyline.${name}`).setAttribute("points", points.join(" "));
      document.getElementById(name).textContent = rates.length
        ? `${compact.format(rates.at(-1))}/s`
        : "–";
    }
    document.getElementById("lag").textContent = this.#last ? compact.format(this.#last.lag) : "–";
  }
}
