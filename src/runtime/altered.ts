import { isDeepStrictEqual } from 'node:util';
import { isFields } from './merge-patch.ts';
import { StoreError, type Fields, type Resource } from './store.ts';

/** The write was made, but an admission webhook or policy changed it on the way. Repeating it at once would be a loop. */
export class Altered extends StoreError {
  constructor(fields: string[]) {
    const cure = 'Exempt it from the admission webhook or policy that changes it.';
    super('Refused', `The API server stored something else than was sent in ${fields.slice(0, 3).join(', ')}. ${cure}`);
  }
}

const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});

function differences(path: string, sent: unknown, stored: unknown): string[] {
  const found = fieldsOf(stored);
  return Object.entries(fieldsOf(sent)).flatMap(([key, value]) => {
    const has = Object.hasOwn(found, key) ? found[key] : null;
    return value === undefined || value === has ? [] : [`${path}["${key}"]`];
  });
}

/** Looks only at what was sent, as an object or a merge patch. What others add beside it is theirs. */
export function checkStored(sent: Fields, stored: Resource | undefined): void {
  if (!stored) return;
  const { labels, annotations, finalizers } = fieldsOf(sent.metadata);
  const { metadata } = stored;
  const kept = Array.isArray(finalizers) && metadata.finalizers?.filter((name) => finalizers.includes(name));
  const fields = [
    ...differences('data', sent.data, stored.data),
    ...differences('binaryData', sent.binaryData, stored.binaryData),
    ...differences('metadata.labels', labels, metadata.labels),
    ...differences('metadata.annotations', annotations, metadata.annotations),
    ...(kept === false || isDeepStrictEqual(kept, finalizers) ? [] : ['metadata.finalizers']),
  ];
  if (fields.length > 0) throw new Altered(fields);
}
