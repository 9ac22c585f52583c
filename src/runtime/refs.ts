/** References to objects of any kind. A `key` tells objects apart only within one kind. */
import { keyOf, type Kind, type Metadata, type Ref, type Resource } from './store.ts';

export interface ObjectRef extends Ref {
  /** Empty for the core group. */
  group: string;
  kind: string;
}

type TypeMeta = Pick<Kind, 'apiVersion' | 'kind'>;

/** Enough of an object to refer to it, or to record an event on it. */
export interface Identified extends TypeMeta {
  metadata: Metadata;
}

export interface ApiObject extends Resource, Identified {}

/** The items of a list do not say what they are. */
export const typed = <T extends Resource>({ apiVersion, kind }: TypeMeta, object: T): T & TypeMeta => ({
  ...object,
  apiVersion,
  kind,
});

export const groupOf = ({ apiVersion }: Pick<Kind, 'apiVersion'>): string =>
  apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
export const objectRef = (type: TypeMeta, { namespace, name }: Ref): ObjectRef => ({
  group: groupOf(type),
  kind: type.kind,
  namespace,
  name,
});
export const refTo = (object: Identified): ObjectRef => objectRef(object, object.metadata);
export const refId = (ref: ObjectRef): string => `${ref.kind}.${ref.group} ${keyOf(ref)}`;
export const sameRef = (a: ObjectRef, b: ObjectRef): boolean => refId(a) === refId(b);
export const describeRef = (ref: ObjectRef): string => `${ref.kind} ${keyOf(ref)}`;

/** A map whose keys are compared by what they refer to. */
export class RefMap<Value> {
  readonly #entries = new Map<string, readonly [ObjectRef, Value]>();

  get size(): number {
    return this.#entries.size;
  }

  get(ref: ObjectRef): Value | undefined {
    return this.#entries.size > 0 ? this.#entries.get(refId(ref))?.[1] : undefined;
  }

  set(ref: ObjectRef, value: Value): Value {
    this.#entries.set(refId(ref), [ref, value]);
    return value;
  }

  delete(ref: ObjectRef): boolean {
    return this.#entries.delete(refId(ref));
  }

  [Symbol.iterator](): Iterator<readonly [ObjectRef, Value]> {
    return this.#entries.values();
  }
}
