/** Tells what Perennial wrote from a copy that something else made of it, metadata and all. */
import { annotations } from '../../api/annotations.ts';
import { keyOf, type Metadata, type Resource } from '../../runtime/store.ts';
import { without } from './render.ts';

export const placeOf = (object: Resource | undefined): string | undefined =>
  object?.metadata.annotations?.[annotations.place];

export const isCopy = (object: Resource | undefined): boolean =>
  object !== undefined && (placeOf(object) ?? keyOf(object.metadata)) !== keyOf(object.metadata);

/** Add it only to a write that is made anyway, so that an upgrade writes nothing. */
export const stamped = (metadata: Metadata): Metadata => ({
  ...metadata,
  annotations: { ...metadata.annotations, [annotations.place]: keyOf(metadata) },
});

/** A copy that stands where we are told to write is like anything else that was there before us. */
export function disowned<T extends Resource>(object: T | undefined): T | undefined {
  if (!object || !isCopy(object)) return object;
  const notes = without(object.metadata.annotations, [annotations.holder, annotations.created, annotations.place]);
  return { ...object, metadata: { ...object.metadata, annotations: notes } };
}
