/** Whether an operator runs, as far as its lock or its Lease tells. */
import { setTimeout as delay } from 'node:timers/promises';
import type { Condition } from '../api/fields.ts';
import { iso, second } from '../api/time.ts';
import type { Homes } from '../core/references.ts';
import { conditionsIn } from '../core/status/conditions.ts';
import { leaseKind } from '../runtime/leader.ts';
import type { ApiObject } from '../runtime/refs.ts';
import { keyOf, type Resource } from '../runtime/store.ts';
import type { Reader } from './reader.ts';

const leaseName = 'perennial';
/** A holder renews every two seconds, and a standby takes over after 15. */
const [renewsWithin, lapsesAfter] = [3 * second, 20 * second];

const specIn = ({ spec }: Resource): { holderIdentity?: string; renewTime?: string } => spec ?? {};
const renewed = (lease: Resource): number => Date.parse(specIn(lease).renewTime ?? '') || 0;

async function leasesFor(reader: Reader, namespace: string | undefined, homes: Homes): Promise<ApiObject[]> {
  const get = (one: string | undefined): Promise<ApiObject | undefined> =>
    reader.get(leaseKind, { namespace: one, name: leaseName }).catch(() => undefined);
  const places = new Set([homes.clusterResourceNamespace, ...(namespace ? [namespace] : [])]);
  const near = (await Promise.all([...places].map(get))).filter((lease) => lease !== undefined);
  if (near.length > 0) return near;
  return (await reader.list(leaseKind, undefined).catch(() => [])).filter(
    ({ metadata }) => metadata.name === leaseName,
  );
}

/** What shows that none runs. `objects` may show that one has worked since, without a Lease. */
export async function absenceOf(
  reader: Reader,
  { namespace, homes, now }: { namespace?: string; homes: Homes; now: number },
  objects: Resource[],
): Promise<string | undefined> {
  if (reader.folder) {
    if (!(await reader.folder.isLocked())) return 'None is running on this folder';
    return (await reader.folder.isSilent())
      ? 'The one that holds this folder hangs, and has to be ended first'
      : undefined;
  }
  const leases = await leasesFor(reader, namespace, homes);
  const [last] = leases.toSorted((a, b) => renewed(b) - renewed(a));
  if (!last || leases.some((lease) => specIn(lease).holderIdentity && now < renewed(lease) + lapsesAfter))
    return undefined;
  const isLater = ({ lastTransitionTime }: Condition): boolean =>
    Date.parse(lastTransitionTime) > renewed(last) + lapsesAfter;
  if (objects.some((object) => conditionsIn(object).some(isLater))) return undefined;
  // This machine's clock may be ahead, and a standby may be about to take over.
  await delay(renewsWithin);
  if ((await leasesFor(reader, namespace, homes)).some((lease) => renewed(lease) > renewed(last))) return undefined;
  return `Nobody holds the Lease ${keyOf(last.metadata)}, last renewed at ${iso(renewed(last))}`;
}
