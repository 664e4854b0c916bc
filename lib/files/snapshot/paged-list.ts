const PAGE_BITS = 14;
const PAGE_LENGTH = 1 << PAGE_BITS;
const PAGE_MASK = PAGE_LENGTH - 1;

/** A list of numbers outside the JavaScript heap, which grows without copying. */
export class PagedList {
  length = 0;
  readonly #pages: (Uint32Array | Float64Array)[] = [];
  readonly #Page: Uint32ArrayConstructor | Float64ArrayConstructor;

  constructor(Page: Uint32ArrayConstructor | Float64ArrayConstructor) {
    this.#Page = Page;
  }

  get heldBytes(): number {
    return this.#pages.length * PAGE_LENGTH * this.#Page.BYTES_PER_ELEMENT;
  }

  get(index: number): number {
    return this.#pages[index >>> PAGE_BITS]?.[index & PAGE_MASK] ?? 0;
  }

  /** Past the end, it fills the gap with zeros. */
  set(index: number, value: number): void {
    let page;
    while (!(page = this.#pages[index >>> PAGE_BITS])) this.#pages.push(new this.#Page(PAGE_LENGTH));
    page[index & PAGE_MASK] = value;
    if (index >= this.length) this.length = index + 1;
  }

  /** Gives the new item's index. */
  push(value: number): number {
    this.set(this.length, value);
    return this.length - 1;
  }
}
