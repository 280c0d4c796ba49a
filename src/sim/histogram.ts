/** A histogram as Prometheus has it: a sum, a count, and how many values were at most each bound. */
export class Histogram {
  readonly #name: string;
  readonly #buckets: { bound: number; count: number }[];
  #sum = 0;
  #count = 0;

  constructor(name: string, bounds: number[]) {
    this.#name = name;
    this.#buckets = bounds.map((bound) => ({ bound, count: 0 }));
  }

  observe(value: number): void {
    this.#sum += value;
    this.#count++;
    for (const bucket of this.#buckets) if (value <= bucket.bound) bucket.count++;
  }

  series(): Record<string, number> {
    const name = this.#name;
    return Object.fromEntries([
      ...this.#buckets.map(({ bound, count }) => [`${name}_bucket{le="${bound}"}`, count]),
      [`${name}_bucket{le="+Inf"}`, this.#count],
      [`${name}_sum`, this.#sum],
      [`${name}_count`, this.#count],
    ]);
  }
}
