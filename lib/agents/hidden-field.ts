/** As much of a `WeakMap` as the agent needs. */
export interface HiddenField<Value> {
  get(owner: object): Value | undefined;
  set(owner: object, value: Value): void;
}

/** A constructor that returns an object has a subclass add its private fields to that object. */
const Existing = function (owner: object) {
  return owner;
} as unknown as new (owner: object) => object;

/** A private field on someone else's objects, which nothing else can see. For short-lived ones, a `WeakMap` costs several times as much. */
export function hiddenField<Value>(): HiddenField<Value> {
  return class Field extends Existing {
    #value: Value | undefined;

    static get(owner: object): Value | undefined {
      return #value in owner ? owner.#value : undefined;
    }

    static set(owner: object, value: Value): void {
      (#value in owner ? owner : new Field(owner)).#value = value;
    }
  };
}
