export interface Deadline {
  readonly time: number;
  readonly order: number;
  readonly run: () => void;
  index: number;
}

const sooner = (a: Deadline, b: Deadline): boolean => (a.time === b.time ? a.order < b.order : a.time < b.time);

/** A binary heap of things to run, earliest first, from which any entry can be taken out. */
export class Deadlines {
  readonly #heap: Deadline[] = [];
  #added = 0;

  get first(): Deadline | undefined {
    return this.#heap[0];
  }

  add(time: number, run: () => void): Deadline {
    const deadline = { time, run, order: this.#added++, index: this.#heap.length };
    this.#heap.push(deadline);
    this.#sift(deadline);
    return deadline;
  }

  remove(deadline: Deadline): void {
    if (this.#heap[deadline.index] !== deadline) return;
    const last = this.#heap.pop();
    if (!last || last === deadline) return;
    last.index = deadline.index;
    this.#heap[last.index] = last;
    this.#sift(last);
  }

  #sift(deadline: Deadline): void {
    for (;;) {
      const parent = deadline.index > 0 ? this.#heap[(deadline.index - 1) >> 1] : undefined;
      const [left, right] = [this.#heap[2 * deadline.index + 1], this.#heap[2 * deadline.index + 2]];
      const child = left && right && sooner(right, left) ? right : left;
      const other = (parent && sooner(deadline, parent) && parent) || (child && sooner(child, deadline) && child);
      if (!other) return;
      [deadline.index, other.index] = [other.index, deadline.index];
      this.#heap[deadline.index] = deadline;
      this.#heap[other.index] = other;
    }
  }
}
