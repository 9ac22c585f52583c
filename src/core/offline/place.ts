import type { Ref } from '../../runtime/store.ts';
import { shortHash } from '../request/summary.ts';

/** The Secret that holds a Certificate's request to an offline CA, and what was imported. */
export function offlinePlace({ namespace, name }: Ref): Ref {
  const stem = name.length > 200 ? shortHash(name).toLowerCase().replace(/[-_]/g, 'x') : name;
  return { namespace, name: `${stem}.perennial-offline` };
}
